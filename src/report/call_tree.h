/* Finds the node of a call graph for each call, and keeps the graph from growing with the trace. */
#pragma once

#include "base/map.h"
#include "report/call_graph.h"

enum {
    RECENT_CALL_BITS = 12,
};

/* A zeroed one with a graph is ready. */
struct call_tree {
    struct call_graph *graph;
    struct map callees;  /* (module, function) or (NO_ID, kind and signal) to a callee number */
    struct map children; /* (node, callee number) to a node */
    uint32_t recursive_count; /* of nodes whose function is also that of one above them */
    struct recent_call {
        uint32_t parent, module, function, node; /* `node` is 0 if it is empty */
    } recent[1 << RECENT_CALL_BITS];
};

void call_tree_free(struct call_tree *tree);

MUST_CHECK struct error *call_tree_look_up(struct call_tree *tree, uint32_t parent,
                                           struct call_frame *frame);

/* Sets the node of a frame that was called from `parent`. */
MUST_CHECK static inline struct error *call_tree_place(struct call_tree *tree, uint32_t parent,
                                                       struct call_frame *frame)
{
    if (frame->kind != CALL_FUNCTION)
        return call_tree_look_up(tree, parent, frame);
    uint32_t hash = (parent * 0x9e3779b1U + frame->function) * 0x85ebca6bU;
    struct recent_call *recent = &tree->recent[hash >> (32 - RECENT_CALL_BITS)];
    if (!recent->node || recent->parent != parent || recent->module != frame->module ||
        recent->function != frame->function) {
        TRY(call_tree_look_up(tree, parent, frame));
        *recent = (struct recent_call){parent, frame->module, frame->function, frame->node};
    }
    frame->node = recent->node;
    return NULL;
}
