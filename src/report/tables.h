/* Coverage as tables of text. */
#pragma once

#include "report/order.h"
#include "report/terminal.h"

enum table_kind {
    TABLE_FUNCTIONS,
    TABLE_FILES,
    TABLE_MODULES,
    TABLE_KINDS,
};

/*
 * A table and a blank line; nothing if there are no rows. Source files are measured in lines, and
 * with a filter on sources so are functions.
 */
MUST_CHECK struct error *coverage_table_write(const struct terminal *terminal,
                                              const struct summary *summary, enum table_kind kind,
                                              const struct order *order);
