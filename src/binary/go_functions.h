/* The table of functions that a Go program keeps for its own run time, even when stripped. */
#pragma once

#include "binary/symbols.h"

/*
 * Adds a symbol for each function of a program built by Go 1.18 or later, in address order. Sizes
 * include the padding. Adds nothing for any other file.
 */
MUST_CHECK struct error *go_functions_read(const struct binary *binary, symbol_array *functions);
