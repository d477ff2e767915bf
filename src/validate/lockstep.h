/* Following one thread through two traces at once. */
#pragma once

#include "validate/comparison.h"

struct module_rules {
    uint32_t block_count; /* of the original; a layout copy has thunks after them */
    bool *is_silent;      /* the original blocks that need not appear in a trace */
    bool *may_be_unseen;  /* one of the rewritten blocks that hold it is not observed */
    uint32_t *ranks;      /* as loops.h gives them, once they have been needed */
};

struct lockstep_rules {
    const struct comparison *comparison;
    struct module_rules *modules; /* for each of the comparison's pairs */
};

/* Stops at the first divergence that is no noise. Adds to the finding's figures. */
MUST_CHECK struct error *lockstep_follow(const struct lockstep_rules *rules,
                                         const uint32_t threads[SIDES],
                                         struct divergence *divergence, struct finding *finding);

/* order.c: what it means that the runs went from `last` straight to `next`, which may be NO_ID. */
enum cause cause_of_turn(const struct comparison *comparison, const struct common_block *last,
                         const uint32_t next[SIDES]);
