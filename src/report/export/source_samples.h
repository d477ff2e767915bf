/* Attributing one module's blocks to the source. */
#pragma once

#include "binary/lines.h"
#include "report/export/source_coverage.h"

/*
 * Appends an item for each piece of code, in no order and with repeats. Files are numbered as in
 * `paths`, and a branch's `number` is its position in the array.
 */
MUST_CHECK struct error *source_samples_add(struct source_coverage *coverage,
                                            const struct module *module,
                                            const struct line_table *table, const source_map *map);
