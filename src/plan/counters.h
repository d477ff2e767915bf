/*
 * Which blocks and branches of a PLAN_MOVED need a counter. What enters a block leaves it, so the
 * counts along a spanning tree of the flow graph follow from those of the edges outside it. The
 * tree takes the edges that would cost most: those in loops, and those that are dear to count.
 */
#pragma once

#include "plan/plan.h"

/*
 * Sets `is_derived` and `counts_falls` of each site. `costs` has that of counting each site's
 * block, or is NULL if all blocks are counted anyway.
 */
MUST_CHECK struct error *plan_choose_counters(struct plan *plan, const uint8_t *costs,
                                              unsigned fall_cost);
