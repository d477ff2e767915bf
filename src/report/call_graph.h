/* Who called whom in an ordered trace, and how many blocks ran in each call. */
#pragma once

#include <stdio.h>

#include "base/observer.h"
#include "report/call_stack.h"

/* One stack of calls. A node comes after its parent, and node 0 is the root. */
struct call_node {
    uint32_t parent;
    uint32_t module, function;
    uint32_t depth : 24;
    uint8_t kind;   /* enum call_kind */
    uint64_t calls; /* 0 for a function that the trace joined halfway */
    uint64_t exclusive_blocks, inclusive_blocks;
};

struct call_graph {
    const struct recording *recording;
    ARRAY(struct call_node) nodes;
    uint64_t gap_count;
    bool folds_recursion; /* some recursive calls count for the node of an outer call */
    bool lacks_stacks;    /* it has a node of CALL_OTHERS */
};

/* `recording` was loaded from `path` and outlives the graph. Fails unless it is a trace. */
MUST_CHECK struct error *call_graph_build(const char *path, const struct recording *recording,
                                          const struct observer *observer,
                                          struct call_graph **result);
void call_graph_free(struct call_graph *graph);
DEFINE_AUTO(call_graph, call_graph_free)

enum call_graph_format {
    CALL_GRAPH_TREE,   /* indented, the costliest callee first */
    CALL_GRAPH_FOLDED, /* one stack a line, for flame graphs */
};

/* With any globs, only the calls of the functions that they match, and what those called. */
MUST_CHECK struct error *call_graph_write(const struct call_graph *graph,
                                          enum call_graph_format format,
                                          const char *const *function_globs, uint32_t glob_count,
                                          FILE *out);
