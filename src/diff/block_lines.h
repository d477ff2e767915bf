/* The lines of a module's blocks in a diff, by which the changes of those blocks are judged. */
#pragma once

#include "diff/diff.h"
#include "source/module_lines.h"

/* For one side of one module. A zeroed one has no lines. */
struct block_lines {
    struct module_lines lines;
    struct file_version **versions; /* for each file of the table, or NULL */
};

MUST_CHECK struct error *block_lines_open(const struct diff *diff, const struct module *module,
                                          enum side side, struct block_lines *lines);
void block_lines_close(struct block_lines *lines);

/*
 * Corrects what matching made of a block, which may be no change, by the lines that it holds. The
 * kind becomes CHANGE_KINDS if there is no change after all.
 */
void block_lines_judge(struct diff *diff, const struct diff_module *module,
                       const struct block_lines *lines, struct change *change);
