/* The indirect calls and jumps whose targets are counted, and what the areas say of them. */
#pragma once

#include "record/detour/state.h"

/*
 * Chooses the module's sites, and numbers them after those of the engine's other modules. `end` is
 * where the area's next counter would go, and moves on if a new table is needed.
 */
MUST_CHECK struct error *pair_sites_choose(const struct detours *detours,
                                           struct moved_module *moved, uint64_t *end);

/* Its `table` is 0 if the block is no site. */
struct pair_site pair_site_of(const struct moved_module *moved, uint32_t block);

/* Sets the pairs of the recording's modules to the sums of all areas. */
MUST_CHECK struct error *pair_sites_add_up(const struct supervisor *supervisor);
