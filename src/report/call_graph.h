/* Who called whom in an ordered trace, and how many blocks ran in each call. */
#pragma once

#include <stdio.h>

#include "store/recording.h"

enum call_kind {
    CALL_ROOT,     /* above the outermost function of every thread */
    CALL_FUNCTION, /* module, function */
    CALL_SIGNAL,   /* function: the signal, or 0 for an interruption of unknown cause */
    CALL_GAP,      /* what ran after a gap, whose callers are not known */
};

/* One stack of calls. A node comes after its parent, and node 0 is the root. */
struct call_node {
    uint32_t parent;
    uint32_t module, function;
    uint8_t kind;   /* enum call_kind */
    uint64_t calls; /* 0 for a function that the trace joined halfway */
    uint64_t exclusive_blocks, inclusive_blocks;
};

struct call_graph {
    const struct recording *recording;
    ARRAY(struct call_node) nodes;
    uint64_t gap_count;
};

/* `recording` was loaded from `path` and outlives the graph. Fails unless it is a trace. */
MUST_CHECK struct error *call_graph_build(const char *path, const struct recording *recording,
                                          struct call_graph **result);
void call_graph_free(struct call_graph *graph);
DEFINE_AUTO(call_graph, call_graph_free)

struct call_frame {
    uint8_t kind;              /* enum call_kind */
    uint32_t module, function; /* as in a node */
    uint32_t block;            /* the latest that ran in it; NO_ID unless it is a function */
};

typedef ARRAY(struct call_frame) call_stack;

/* Appends a thread's frames, the outermost first, after its first `block_count` blocks. */
MUST_CHECK struct error *call_stack_at(const char *path, const struct recording *recording,
                                       uint32_t thread, uint64_t block_count, call_stack *frames);

enum call_graph_format {
    CALL_GRAPH_TREE,   /* indented, the costliest callee first */
    CALL_GRAPH_FOLDED, /* one stack a line, for flame graphs */
};

/* With any globs, only the calls of the functions that they match, and what those called. */
MUST_CHECK struct error *call_graph_write(const struct call_graph *graph,
                                          enum call_graph_format format,
                                          const char *const *function_globs, uint32_t glob_count,
                                          FILE *out);
