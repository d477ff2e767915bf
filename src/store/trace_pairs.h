/* The pairs of a trace, which follow from its order and so are not stored. */
#pragma once

#include "base/observer.h"
#include "store/recording.h"

/* Sets the pairs of each module, if `recording` is a trace. It was loaded from `path`. */
MUST_CHECK struct error *trace_find_pairs(const char *path, struct recording *recording,
                                          const struct observer *observer);
