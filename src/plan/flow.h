/* How control flows between the blocks of a plan. */
#pragma once

#include "plan/plan.h"

/* Sets the plan's traits, but for TRAIT_PROBED, and its predecessors. */
MUST_CHECK struct error *flow_classify(struct plan *plan, const bool *excluded_functions);

/* Where a direct transfer with that outcome leads, or NO_ID. A call leads to the callee. */
uint32_t flow_successor(const struct plan *plan, uint32_t block, enum outcome outcome);

/* The block that must run after `block`, or NO_ID. */
uint32_t flow_sure_successor(const struct plan *plan, uint32_t block);

/*
 * Whether a thread in `block` may vanish instead of taking the edge: in a callee that does not come
 * back, or because the kernel restarts the sequence that the block is in.
 */
static inline bool flow_may_drop(const struct plan *plan, uint32_t block, const struct edge *edge)
{
    return edge->kind == EDGE_RESUME || plan->graph->blocks.items[block].flags & BLOCK_RESTARTABLE;
}

/* How many outcomes of `block` are direct transfers that can be relied on: 0, 1, or 2 for a branch.
 */
unsigned flow_outcomes(const struct plan *plan, uint32_t block);

/* Whether `block` can run without any of its predecessors having run before it. */
static inline bool flow_is_root(const struct plan *plan, uint32_t block)
{
    return (plan->traits[block] & (TRAIT_OPEN | TRAIT_RETURN_SITE)) == TRAIT_OPEN;
}

enum {
    FLOW_SEARCH_MAX = 128
};

/*
 * Whether every way to `block` leads through `through`. `states` is NULL, or rules out blocks that
 * are not covered. Answers false after looking at `budget` blocks, at most FLOW_SEARCH_MAX.
 */
bool flow_dominates(const struct plan *plan, uint32_t through, uint32_t block,
                    const uint8_t *states, unsigned budget);
