/* Disassembly by block, with counts and source lines. */
#pragma once

#include "report/module_view.h"
#include "report/order.h"
#include "report/terminal.h"

/* Writes nothing if the file of a module that it would show cannot be found. */
MUST_CHECK struct error *annotate_write(const struct terminal *terminal,
                                        const struct summary *summary, const struct order *order,
                                        const struct whereabouts *whereabouts);
