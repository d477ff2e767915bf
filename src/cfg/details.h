/* Adding what a recording needs to outlive its binary: signatures, references and source lines. */
#pragma once

#include "binary/binary.h"
#include "cfg/graph.h"

/* `graph` is a bare analysis of `binary`. Its lines stay empty without DWARF. */
MUST_CHECK struct error *graph_add_details(struct graph *graph, const struct binary *binary);
