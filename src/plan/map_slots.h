/*
 * Which byte of a fuzzer's map stands for what. Each block has its own. So has each direction of a
 * branch that leads to a block that can be reached in another way too; for the other directions the
 * block says it all. It depends only on the graph and the filters, so all engines give one map.
 */
#pragma once

#include "plan/plan.h"

/* Indices in the map. 0 stands for none. */
struct block_slots {
    uint32_t block;
    uint32_t edges[OUTCOMES];
};

static inline bool map_has_block(const struct plan *plan, uint32_t block)
{
    return !(plan->traits[block] & TRAIT_EXCLUDED) &&
           !(plan->graph->blocks.items[block].flags & BLOCK_UNTOUCHABLE);
}

/* Gives each block its slots, from `next` on, and advances that. The caller frees `slots`. */
MUST_CHECK struct error *map_slots_assign(const struct plan *plan, bool has_edges, uint64_t *next,
                                          struct block_slots **slots);
