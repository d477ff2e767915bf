/* Sums the stacks that a trace's threads go through into one tree. */
#include "report/call_graph.h"

#include "report/call_tree.h"
#include "store/trace_walk.h"

struct builder {
    struct call_graph *graph;
    ARRAY(struct call_stack) stacks;
    struct map stack_of_thread;
    ARRAY(struct block_brief *) briefs; /* for each module */
    struct call_tree tree;
};

static void builder_free(struct builder *builder)
{
    ARRAY_FOR(stack, builder->stacks)
        ARRAY_FREE(stack->frames);
    ARRAY_FREE(builder->stacks);
    ARRAY_FOR(briefs, builder->briefs)
        free(*briefs);
    ARRAY_FREE(builder->briefs);
    map_free(&builder->stack_of_thread);
    call_tree_free(&builder->tree);
}

/* Gives the new frames their nodes, and counts those that were entered. */
static inline struct error *count_calls(struct builder *builder, call_frame_array *frames)
{
    uint32_t height = frames->count;
    while (height &&
           (frames->items[height - 1].node == NO_ID || frames->items[height - 1].is_entered))
        height--;
    for (; height < frames->count; height++) {
        struct call_frame *frame = &frames->items[height];
        if (frame->node == NO_ID)
            TRY(call_tree_place(&builder->tree, height ? frame[-1].node : 0, frame));
        builder->graph->nodes.items[frame->node].calls += frame->is_entered;
        frame->is_entered = false;
    }
    return NULL;
}

static struct error *find_stack(struct builder *builder, uint32_t thread, struct call_stack **stack)
{
    uint32_t index = map_get(&builder->stack_of_thread, thread);
    if (index == NO_ID) {
        index = builder->stacks.count;
        TRY(ARRAY_PUSH(builder->stacks, call_stack_of(builder->graph->recording)));
        TRY(map_put(&builder->stack_of_thread, thread, index));
    }
    *stack = &builder->stacks.items[index];
    return NULL;
}

static struct error *take_other(void *context, const struct event *event)
{
    struct builder *builder = context;
    struct call_stack *stack;
    TRY(find_stack(builder, event->thread, &stack));
    TRY(call_stack_follow(stack, event));
    builder->graph->gap_count += event->kind == EVENT_GAP;
    return count_calls(builder, &stack->frames);
}

static struct error *take_blocks(void *context, const struct block_run *run)
{
    struct builder *builder = context;
    struct call_stack *stack;
    TRY(find_stack(builder, run->thread, &stack));
    struct block_run_cursor position = {run, builder->briefs.items[run->module], 0, 0};
    while (position.index < run->count) {
        uint32_t first = position.index;
        TRY(call_stack_follow_run(stack, &position));
        TRY(count_calls(builder, &stack->frames));
        uint32_t node = stack->frames.items[stack->frames.count - 1].node;
        builder->graph->nodes.items[node].exclusive_blocks += position.index - first;
    }
    return NULL;
}

static struct error *add_events(struct call_graph *graph, const char *path,
                                const struct observer *observer)
{
    CLEANUP(builder_free) struct builder builder = {.graph = graph, .tree.graph = graph};
    ARRAY_FOR(module, graph->recording->modules) {
        TRY(ARRAY_PUSH(builder.briefs, NULL));
        TRY(call_stack_brief(module->graph, &builder.briefs.items[builder.briefs.count - 1]));
    }
    struct trace_visitor visitor = {take_blocks,           take_other, &builder, observer,
                                    "following the calls", NULL};
    return trace_walk(path, graph->recording, ALL_THREADS, &visitor);
}

static void tell_of_limits(const struct call_graph *graph, const struct observer *observer)
{
    if (graph->folds_recursion)
        observer_notice(observer, "a recursion has too many stacks to show, so the rest count "
                                  "for the function's nearest outer call");
    if (graph->lacks_stacks)
        observer_notice(observer, "the trace has too many stacks to show, so the rest are "
                                  "under [other stacks], without their callers");
}

struct error *call_graph_build(const char *path, const struct recording *recording,
                               const struct observer *observer, struct call_graph **result)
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
    TRY(add_events(graph, path, observer));
    tell_of_limits(graph, observer);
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
