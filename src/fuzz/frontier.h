/* The covered branches behind which the most uncovered code lies. */
#pragma once

#include "store/recording.h"

struct frontier_entry {
    uint32_t module;
    uint32_t branch; /* a covered block that ends in a branch or a jump table */
    uint32_t target; /* the block to which it never went */
    uint32_t
        guarded; /* uncovered blocks that are reached only through `target`, callees included */
};

typedef ARRAY(struct frontier_entry) frontier_array;

/* The entries that guard most come first. */
MUST_CHECK struct error *frontier_find(const struct recording *recording, frontier_array *frontier);
