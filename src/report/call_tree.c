/*
 * A recursion has a stack for each depth, and a mutual one may have a new one at each call. So only
 * the first stacks of recursions get nodes, and there is a last limit for all others.
 */
#include "report/call_tree.h"

enum {
    RECURSION_DEPTH_MAX = 128,
    RECURSIVE_NODES_MAX = 1 << 16,
    NODES_MAX = 1 << 20,
};

void call_tree_free(struct call_tree *tree)
{
    map_free(&tree->callees);
    map_free(&tree->children);
}

static struct error *find_key(struct call_tree *tree, const struct call_node *wanted, uint64_t *key)
{
    *key =
        (uint64_t)wanted->module << 32 |
        (wanted->kind == CALL_FUNCTION ? wanted->function : wanted->function << 8 | wanted->kind);
    uint32_t callee = map_get(&tree->callees, *key);
    if (callee == NO_ID) {
        callee = tree->callees.count;
        TRY(map_put(&tree->callees, *key, callee));
    }
    *key = (uint64_t)wanted->parent << 32 | callee;
    return NULL;
}

static struct error *find_or_add(struct call_tree *tree, struct call_node wanted, uint32_t *node)
{
    uint64_t key;
    TRY(find_key(tree, &wanted, &key));
    *node = map_get(&tree->children, key);
    if (*node != NO_ID)
        return NULL;
    *node = tree->graph->nodes.count;
    wanted.depth = tree->graph->nodes.items[wanted.parent].depth + 1;
    TRY(ARRAY_PUSH(tree->graph->nodes, wanted));
    return map_put(&tree->children, key, *node);
}

/* The innermost call of the same function in the stack that calls it, or 0. */
static uint32_t find_outer_call(const struct call_graph *graph, const struct call_node *wanted)
{
    const struct call_node *nodes = graph->nodes.items;
    uint32_t id = wanted->parent;
    while (id && (nodes[id].kind != wanted->kind || nodes[id].module != wanted->module ||
                  nodes[id].function != wanted->function))
        id = nodes[id].parent;
    return id;
}

struct error *call_tree_look_up(struct call_tree *tree, uint32_t parent, struct call_frame *frame)
{
    struct call_graph *graph = tree->graph;
    struct call_node wanted = {parent, frame->module, frame->function, .kind = frame->kind};
    uint64_t key;
    TRY(find_key(tree, &wanted, &key));
    frame->node = map_get(&tree->children, key);
    if (frame->node != NO_ID)
        return NULL;
    uint32_t outer = find_outer_call(graph, &wanted);
    bool is_full = graph->nodes.count >= NODES_MAX;
    if (outer && (is_full || tree->recursive_count == RECURSIVE_NODES_MAX ||
                  graph->nodes.items[parent].depth >= RECURSION_DEPTH_MAX)) {
        graph->folds_recursion = true;
        frame->node = outer;
        return tree->children.count < 2 * NODES_MAX ? map_put(&tree->children, key, outer) : NULL;
    }
    tree->recursive_count += outer != 0;
    graph->lacks_stacks |= is_full;
    if (is_full)
        TRY(find_or_add(tree, (struct call_node){.module = NO_ID, .kind = CALL_OTHERS},
                        &wanted.parent));
    return find_or_add(tree, wanted, &frame->node);
}
