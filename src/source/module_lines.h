/* The best line table that can be had for a recorded module. */
#pragma once

#include "binary/lines.h"
#include "binary/locate.h"
#include "store/recording.h"

struct module_lines {
    struct line_table *table; /* NULL if the module has no line information */
    bool is_coarse;           /* it has only the first line of each block */
};

/*
 * Takes the table that the recording holds. If that is missing or lacks functions, the binary is
 * looked for in `places`; for a module that had no lines at all, only if `wants_lines`. Symbols
 * stand in for the functions that the debug information does not describe.
 */
MUST_CHECK struct error *module_lines_open(const struct module *module, const binary_places *places,
                                           bool wants_lines, struct module_lines *lines);
void module_lines_close(struct module_lines *lines);

/* The rows that give the block a line are those from `first` to before `end`. */
struct row_span {
    uint32_t first, end;
};

struct row_span block_rows(const struct line_table *table, const struct block *block);
