/* The steps of a diff. */
#pragma once

#include "diff/diff.h"

/* modules.c: fills diff->modules, but for their matches. */
MUST_CHECK struct error *diff_pair_modules(struct diff *diff);

/* files.c: fills diff->sides and diff->files. */
MUST_CHECK struct error *diff_pair_files(struct diff *diff);

/* vanished.c: marks the lines of BEFORE that were lost together with their code. */
MUST_CHECK struct error *diff_find_vanished(struct diff *diff);

/* lines.c: fills diff->passages. */
MUST_CHECK struct error *diff_find_line_changes(struct diff *diff);

/* observe.c: CHANGE_KINDS for no change. */
enum change_kind change_kind_of_pair(enum diff_verdict before, enum diff_verdict after);
enum change_kind change_kind_of_unpaired(enum side side, enum diff_verdict verdict);

/* changes.c: matches the module's blocks, and appends to diff->functions. */
MUST_CHECK struct error *diff_find_changes(struct diff *diff, uint32_t module);
