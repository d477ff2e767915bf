/* Following one thread through two traces at once. */
#pragma once

#include "validate/comparison.h"

/* A comparison, and for each of its pairs the original blocks that need not appear in a trace. */
struct lockstep_rules {
    const struct comparison *comparison;
    bool **is_silent;
};

/* Stops at the first divergence. Adds the original's blocks up to there to `compared`. */
MUST_CHECK struct error *lockstep_follow(const struct lockstep_rules *rules,
                                         const uint32_t threads[SIDES],
                                         struct divergence *divergence, uint64_t *compared);

/* order.c: what it means that the runs went from `last` straight to `next`, which may be NO_ID. */
enum cause cause_of_turn(const struct comparison *comparison, const struct common_block *last,
                         const uint32_t next[SIDES]);
