/* Coverage as tables of text. */
#pragma once

#include "binary/source.h"
#include "report/order.h"
#include "report/terminal.h"

enum table_kind {
    TABLE_FUNCTIONS,
    TABLE_FILES,
    TABLE_MODULES,
    TABLE_KINDS,
};

/* A table and a blank line; nothing if there are no rows. */
MUST_CHECK struct error *coverage_table_write(const struct terminal *terminal,
                                              const struct summary *summary, enum table_kind kind,
                                              const struct order *order, const source_map *map);

const summary_rows *coverage_table_rows(const struct summary *summary, enum table_kind kind);
