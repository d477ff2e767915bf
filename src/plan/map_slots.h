/*
 * Which byte of a fuzzer's map stands for what. It depends only on the graph and the filters, so
 * all engines give one map. The fuzzer reads all of it after each run, so a map with edges has no
 * byte that follows from others:
 *
 * - A direction of a branch has one, unless it is the only way to the block that it leads to.
 * - A block has one, unless it ends in a branch or can be reached only by a call's return.
 *
 * A run may end in a block without a byte. For the recording's sake, those get a mark elsewhere.
 */
#pragma once

#include "plan/plan.h"

/* Indices in the map, and among the marks. 0 stands for none. */
struct block_slots {
    uint32_t block, mark;
    uint32_t edges[OUTCOMES];
};

struct slot_counts {
    uint64_t bytes, marks;
};

static inline bool map_has_block(const struct plan *plan, uint32_t block)
{
    return !(plan->traits[block] & TRAIT_EXCLUDED) &&
           !(plan->graph->blocks.items[block].flags & BLOCK_UNTOUCHABLE);
}

/* Gives each block its slots, from `next` on, and advances that. The caller frees them. */
MUST_CHECK struct error *map_slots_assign(const struct plan *plan, bool has_edges,
                                          struct slot_counts *next, struct block_slots **result);
