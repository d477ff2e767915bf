/* One graph out of two that cut a module differently, with a block for each piece. */
#pragma once

#include "store/overlay.h"

/* `pieces` is the overlay of `graphs`. Any order and grouping of joins gives the same graph. */
MUST_CHECK struct error *graphs_join(const struct graph *const graphs[2], const piece_array *pieces,
                                     struct graph **result);
