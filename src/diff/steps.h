/* The steps of a diff. */
#pragma once

#include "diff/diff.h"

/* modules.c: fills diff->modules, but for their matches. */
MUST_CHECK struct error *diff_pair_modules(struct diff *diff);

/* changes.c: matches the module's blocks, and appends to diff->functions. */
MUST_CHECK struct error *diff_find_changes(struct diff *diff, uint32_t module);

MUST_CHECK struct error *diff_add_note(struct diff *diff, const char *format, ...) PRINTF_LIKE(2);
