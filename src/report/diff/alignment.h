/* The blocks of a changed function in two columns, each beside its partner. */
#pragma once

#include "diff/diff.h"

struct aligned_row {
    uint32_t blocks[SIDES];      /* NO_ID leaves the column empty */
    const struct change *change; /* or NULL */
    bool is_edited;
};

typedef ARRAY(struct aligned_row) aligned_rows;

/*
 * Follows the order of AFTER, and leaves out fillers. `members` are each side's blocks by function.
 * Replaces what `rows` held.
 */
MUST_CHECK struct error *align_function(const struct diff *diff,
                                        const struct changed_function *function,
                                        const struct groups members[SIDES], aligned_rows *rows);
