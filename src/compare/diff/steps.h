/* The steps of a diff. */
#pragma once

#include "compare/diff.h"

/* modules.c: fills diff->modules, but for their matches. */
MUST_CHECK struct error *diff_pair_modules(struct diff *diff);

/* changes.c: matches the module's blocks, and appends to diff->functions. */
MUST_CHECK struct error *diff_find_changes(struct diff *diff, uint32_t module);

/* observe.c: the runs of `side` about a block of `graph`, which is any cut of the same module. */
struct observation observe_block(const struct diff_module *module, enum side side,
                                 const struct graph *graph, uint32_t block);

MUST_CHECK struct error *diff_add_note(struct diff *diff, const char *format, ...) PRINTF_LIKE(2);
