/* Sums the stacks that a trace's threads go through into one tree. */
#include "report/call_graph.h"

#include "base/map.h"
#include "store/load.h"

struct builder {
    struct call_graph *graph;
    ARRAY(struct call_stack) stacks;
    struct map stack_of_thread;
    struct map callees;  /* (module, function) or (NO_ID, kind and signal) to a callee number */
    struct map children; /* (node, callee number) to a node */
};

static void builder_free(struct builder *builder)
{
    ARRAY_FOR(stack, builder->stacks)
        ARRAY_FREE(stack->frames);
    ARRAY_FREE(builder->stacks);
    map_free(&builder->stack_of_thread);
    map_free(&builder->callees);
    map_free(&builder->children);
}

static struct error *find_child(struct builder *builder, struct call_node wanted, uint32_t *node)
{
    uint64_t key =
        (uint64_t)wanted.module << 32 |
        (wanted.kind == CALL_FUNCTION ? wanted.function : wanted.function << 8 | wanted.kind);
    uint32_t callee = map_get(&builder->callees, key);
    if (callee == NO_ID) {
        callee = builder->callees.count;
        TRY(map_put(&builder->callees, key, callee));
    }
    key = (uint64_t)wanted.parent << 32 | callee;
    *node = map_get(&builder->children, key);
    if (*node != NO_ID)
        return NULL;
    *node = builder->graph->nodes.count;
    TRY(ARRAY_PUSH(builder->graph->nodes, wanted));
    return map_put(&builder->children, key, *node);
}

/* Gives the new frames their nodes, and counts what the event entered and ran. */
static struct error *count_event(struct builder *builder, call_frame_array *frames,
                                 const struct event *event)
{
    uint32_t height = frames->count;
    while (height &&
           (frames->items[height - 1].node == NO_ID || frames->items[height - 1].is_entered))
        height--;
    uint32_t node = height ? frames->items[height - 1].node : 0;
    for (; height < frames->count; height++) {
        struct call_frame *frame = &frames->items[height];
        struct call_node callee = {node, frame->module, frame->function, .kind = frame->kind};
        if (frame->node == NO_ID)
            TRY(find_child(builder, callee, &frame->node));
        node = frame->node;
        builder->graph->nodes.items[node].calls += frame->is_entered;
        frame->is_entered = false;
    }
    builder->graph->nodes.items[node].exclusive_blocks += event->kind == EVENT_BLOCK;
    builder->graph->gap_count += event->kind == EVENT_GAP;
    return NULL;
}

static struct error *add_event(struct builder *builder, const struct event *event)
{
    uint32_t index = map_get(&builder->stack_of_thread, event->thread);
    if (index == NO_ID) {
        index = builder->stacks.count;
        TRY(ARRAY_PUSH(builder->stacks, call_stack_of(builder->graph->recording)));
        TRY(map_put(&builder->stack_of_thread, event->thread, index));
    }
    struct call_stack *stack = &builder->stacks.items[index];
    TRY(call_stack_follow(stack, event));
    return count_event(builder, &stack->frames, event);
}

static struct error *add_events(struct call_graph *graph, const char *path)
{
    CLEANUP(builder_free) struct builder builder = {.graph = graph};
    AUTO(trace_cursor) cursor = NULL;
    TRY(trace_cursor_open(path, graph->recording, ALL_THREADS, &cursor));
    for (;;) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            return NULL;
        TRY(add_event(&builder, event));
    }
}

struct error *call_graph_build(const char *path, const struct recording *recording,
                               struct call_graph **result)
{
    if (recording->mode != MODE_TRACE)
        return error_new(ERROR_INVALID,
                         "%s has no order of blocks, which a call graph needs: its mode is %s. "
                         "Record with --mode trace",
                         path, mode_name(recording->mode));
    AUTO(call_graph) graph = NULL;
    TRY(ALLOCATE(graph, 1));
    graph->recording = recording;
    TRY(ARRAY_PUSH(graph->nodes, (struct call_node){.kind = CALL_ROOT, .parent = NO_ID}));
    TRY(add_events(graph, path));
    for (uint32_t id = graph->nodes.count; id-- > 0;) {
        struct call_node *node = &graph->nodes.items[id];
        node->inclusive_blocks += node->exclusive_blocks;
        if (id)
            graph->nodes.items[node->parent].inclusive_blocks += node->inclusive_blocks;
    }
    *result = TAKE(graph);
    return NULL;
}

void call_graph_free(struct call_graph *graph)
{
    if (!graph)
        return;
    ARRAY_FREE(graph->nodes);
    free(graph);
}
