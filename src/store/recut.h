/* Several recordings of one module, brought to the same blocks so that their ids mean the same. */
#pragma once

#include "store/recording.h"

/* A zeroed one is empty. */
struct common_cut {
    struct graph *graph;
    ARRAY(struct module) modules; /* they share `graph`, and borrow their paths */
};

/*
 * If the modules' graphs differ, cuts them wherever any of them is
 * cut, as a merge does, and points each entry at its results for those pieces. These last as long
 * as `cut`. Code that a module's analysis did not find is unknown in it. Entries may be NULL.
 */
MUST_CHECK struct error *modules_recut(const struct module **modules, uint32_t count,
                                       struct common_cut *cut);

void common_cut_free(struct common_cut *cut);
