/*
 * What a recording keeps of the code itself, so that blocks can be matched when the file is gone.
 * The values are part of the file format. They are made from the bytes of the instructions and owe
 * nothing to a disassembler; docs/formats.md defines them.
 *
 * `exact` and `loose` are sums over the instructions, and `sketch` is a union, so that the
 * signature of two blocks that were joined follows from theirs. Nops and direct jumps add nothing,
 * and a branch adds the same as its inverse.
 */
#pragma once

#include "binary/binary.h"
#include "cfg/graph.h"

/* Fills graph->signatures and graph->references, which must be empty. */
MUST_CHECK struct error *graph_add_signatures(struct graph *graph, const struct binary *binary);
