/* Adds to an analysis the blocks that only a branch trace showed. */
#pragma once

#include "binary/binary.h"
#include "cfg/graph.h"

/* A copy of `graph`, with details, in which each of `starts` (sorted) that is code starts a block.
 */
MUST_CHECK struct error *graph_refine(const struct graph *graph, const struct binary *binary,
                                      const address_array *starts, struct graph **result);
