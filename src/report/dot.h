/* One function's control-flow graph, with its disassembly, in Graphviz's language. */
#pragma once

#include <stdio.h>

#include "binary/binary.h"
#include "cfg/graph.h"

/* `wanted` is a symbol, a source name, a glob that fits one function, or an address in it (0x...).
 */
MUST_CHECK struct error *dot_write(FILE *out, const struct graph *graph,
                                   const struct binary *binary, const char *wanted);
