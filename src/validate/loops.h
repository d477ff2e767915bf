/* An order of a graph's blocks in which control only goes forward, except within a loop. */
#pragma once

#include "cfg/graph.h"

/*
 * Gives each block a rank. No edge but a call leads to a higher one, and two blocks have the same
 * rank only if each can reach the other. The caller frees `ranks`.
 */
MUST_CHECK struct error *loops_rank_blocks(const struct graph *graph, uint32_t **ranks);
