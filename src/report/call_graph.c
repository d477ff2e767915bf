/*
 * Rebuilds each thread's stack from the order of its blocks. A callee is shown under a function
 * only if that function was certainly still on the stack, or had just jumped to it.
 */
#include "report/call_graph.h"

#include "base/map.h"
#include "store/load.h"

#define NO_DEPTH INT64_MIN

struct frame {
    uint32_t node;
    uint32_t module, function; /* NO_ID for a signal or a gap */
    uint32_t block;            /* the latest that ran, or NO_ID */
    bool is_tail;              /* entered by a jump: its return also ends the frame below */
    int64_t depth;             /* of the stack, when last known */
    /* A bit for each block at which a call came back. A longjmp lands on one, that of setjmp. */
    uint64_t resumed;
};

struct stack {
    ARRAY(struct frame) frames;
    int64_t next_depth; /* given for the next block */
    bool is_after_gap;
};

struct builder {
    struct call_graph *graph;
    ARRAY(struct stack) stacks;
    struct map stack_of_thread;
    struct map callees;  /* (module, function) or (NO_ID, kind and signal) to a callee number */
    struct map children; /* (node, callee number) to a node */
};

/* A block that control has reached. */
struct arrival {
    uint32_t module, id;
    const struct block *block;
    int64_t depth;
};

static const struct graph *graph_of(const struct builder *builder, uint32_t module)
{
    return builder->graph->recording->modules.items[module].graph;
}

static const struct block *latest_block(const struct builder *builder, const struct frame *frame)
{
    return frame->block == NO_ID ? NULL
                                 : &graph_of(builder, frame->module)->blocks.items[frame->block];
}

static bool is_call(const struct block *block)
{
    return block && (block->end == END_CALL || block->end == END_INDIRECT_CALL);
}

static bool is_import(const struct builder *builder, const struct frame *frame)
{
    return frame->module != NO_ID &&
           graph_of(builder, frame->module)->functions.items[frame->function].flags &
               FUNCTION_IMPORT;
}

static struct frame *top_of(const struct stack *stack)
{
    return stack->frames.count ? &stack->frames.items[stack->frames.count - 1] : NULL;
}

static uint64_t bit_of(uint32_t block)
{
    return 1ULL << block % 64;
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

static struct error *push(struct builder *builder, struct stack *stack, struct call_node callee,
                          bool is_tail, bool is_entered)
{
    struct frame frame = {.module = callee.module,
                          .function = callee.kind == CALL_FUNCTION ? callee.function : NO_ID,
                          .block = NO_ID,
                          .is_tail = is_tail,
                          .depth = NO_DEPTH};
    callee.parent = top_of(stack) ? top_of(stack)->node : 0;
    TRY(find_child(builder, callee, &frame.node));
    builder->graph->nodes.items[frame.node].calls += is_entered;
    return ARRAY_PUSH(stack->frames, frame);
}

static struct error *push_function(struct builder *builder, struct stack *stack,
                                   const struct arrival *arrival, bool is_tail)
{
    struct call_node callee = {
        .kind = CALL_FUNCTION, .module = arrival->module, .function = arrival->block->function};
    return push(builder, stack, callee, is_tail, arrival->block->flags & BLOCK_ENTRY);
}

static struct error *push_marker(struct builder *builder, struct stack *stack, enum call_kind kind,
                                 uint32_t signal)
{
    struct call_node marker = {.kind = kind, .module = NO_ID, .function = signal};
    return push(builder, stack, marker, false, true);
}

static bool runs_in(const struct frame *frame, const struct arrival *arrival)
{
    return frame->module == arrival->module && frame->function == arrival->block->function;
}

static bool has_edge(const struct builder *builder, const struct frame *frame,
                     const struct arrival *arrival, enum edge_kind kind)
{
    if (frame->module != arrival->module || frame->block == NO_ID)
        return false;
    FOR_EDGES(edge, graph_of(builder, frame->module), frame->block)
        if (edge->kind == kind && edge->to == arrival->id)
            return true;
    return false;
}

static bool returns_to(const struct builder *builder, const struct frame *frame,
                       const struct arrival *arrival)
{
    const struct block *call = latest_block(builder, frame);
    if (!is_call(call) || frame->module != arrival->module ||
        call->address + call->size != arrival->block->address)
        return false;
    /* After a call that never returns comes the next function. */
    return !(arrival->block->flags & BLOCK_ENTRY) || has_edge(builder, frame, arrival, EDGE_RESUME);
}

/* How many frames there are up to the innermost that waits at a call, or is a signal or a gap. */
static uint32_t waiting_height(const struct builder *builder, const struct stack *stack)
{
    uint32_t height = stack->frames.count;
    for (; height; height--) {
        const struct frame *frame = &stack->frames.items[height - 1];
        if (frame->module == NO_ID || is_call(latest_block(builder, frame)))
            break;
    }
    return height;
}

/*
 * The height of the frame that a longjmp, an exception or an unmatched return comes back to, or 0.
 * Of several calls of one function, the innermost that fits the evidence wins.
 */
static uint32_t unwound_height(const struct builder *builder, const struct stack *stack,
                               const struct arrival *arrival)
{
    uint32_t best = 0, innermost = 0;
    uint64_t best_distance = UINT64_MAX;
    for (uint32_t height = stack->frames.count; height; height--) {
        const struct frame *frame = &stack->frames.items[height - 1];
        if (has_edge(builder, frame, arrival, EDGE_UNWIND) || returns_to(builder, frame, arrival))
            return best ?: height;
        if (!runs_in(frame, arrival))
            continue;
        innermost = innermost ?: height;
        if (!(frame->resumed & bit_of(arrival->id)) || arrival->block->flags & BLOCK_LANDING_PAD)
            continue;
        if (arrival->depth == NO_DEPTH || frame->depth == NO_DEPTH)
            return best ?: height;
        uint64_t distance = frame->depth > arrival->depth
                                ? (uint64_t)frame->depth - (uint64_t)arrival->depth
                                : (uint64_t)arrival->depth - (uint64_t)frame->depth;
        if (distance >= best_distance)
            break;
        best = height;
        best_distance = distance;
    }
    return best ?: innermost;
}

/* A jump between functions. Coming round to one of the same chain again does not deepen it. */
static struct error *follow_tail_call(struct builder *builder, struct stack *stack,
                                      const struct arrival *arrival)
{
    for (uint32_t height = stack->frames.count; height; height--) {
        const struct frame *frame = &stack->frames.items[height - 1];
        if (runs_in(frame, arrival)) {
            builder->graph->nodes.items[frame->node].calls +=
                (arrival->block->flags & BLOCK_ENTRY) != 0;
            stack->frames.count = height;
            return NULL;
        }
        if (!frame->is_tail)
            break;
    }
    return push_function(builder, stack, arrival, true);
}

/* A function starts, called by code that the trace does not show. */
static struct error *follow_callback(struct builder *builder, struct stack *stack,
                                     const struct arrival *arrival)
{
    uint32_t height = waiting_height(builder, stack);
    /* An import stub stands for the unseen function, whose return to its caller would be seen. */
    if (height && height < stack->frames.count && is_import(builder, &stack->frames.items[height]))
        height++;
    stack->frames.count = height;
    return push_function(builder, stack, arrival, false);
}

/* Control is in the middle of a function that is not on the stack, as after a coroutine switch. */
static struct error *start_afresh(struct builder *builder, struct stack *stack,
                                  const struct arrival *arrival)
{
    while (top_of(stack) && top_of(stack)->module != NO_ID)
        stack->frames.count--;
    return push_function(builder, stack, arrival, false);
}

/* Whether an indirect jump led straight to a function's entry, with no unseen code between. */
static bool is_indirect_tail_call(const struct builder *builder, const struct frame *top,
                                  const struct arrival *arrival)
{
    return !is_import(builder, top) || top->module != arrival->module;
}

/* With branch protection, a stub's first call leads to an entry elsewhere that binds it. */
static bool is_lazy_binding(const struct builder *builder, const struct frame *top,
                            const struct arrival *arrival)
{
    bool is_return_site = arrival->id && is_call(arrival->block - 1);
    return is_import(builder, top) && top->module == arrival->module &&
           arrival->block->end == END_JUMP && !is_return_site;
}

/* Moves the stack so that its top frame is the one in which the block runs. */
static struct error *follow(struct builder *builder, struct stack *stack,
                            const struct arrival *arrival)
{
    struct frame *top = top_of(stack);
    const struct block *from = top ? latest_block(builder, top) : NULL;
    bool is_entry = arrival->block->flags & BLOCK_ENTRY;
    if (from && !is_call(from) && from->end != END_RETURN) {
        if (runs_in(top, arrival) && (from->end != END_INDIRECT_JUMP || !is_import(builder, top)))
            return NULL;
        /* The lazy-binding code that import stubs share counts as part of each. */
        if (has_edge(builder, top, arrival, EDGE_JUMP) ||
            has_edge(builder, top, arrival, EDGE_FALL))
            return is_import(builder, top) ? NULL : follow_tail_call(builder, stack, arrival);
    }

    uint32_t height = waiting_height(builder, stack);
    if (height && returns_to(builder, &stack->frames.items[height - 1], arrival)) {
        stack->frames.count = height;
        top_of(stack)->resumed |= bit_of(arrival->id);
        return NULL;
    }
    if (is_call(from) && (is_entry || has_edge(builder, top, arrival, EDGE_CALL)))
        return push_function(builder, stack, arrival, false);
    if (is_entry && !(arrival->block->flags & BLOCK_LANDING_PAD)) {
        if (from && from->end == END_INDIRECT_JUMP && is_indirect_tail_call(builder, top, arrival))
            return follow_tail_call(builder, stack, arrival);
        return follow_callback(builder, stack, arrival);
    }

    height = unwound_height(builder, stack, arrival);
    if (height) {
        stack->frames.count = height;
        return NULL;
    }
    if (from && from->end == END_INDIRECT_JUMP && is_lazy_binding(builder, top, arrival))
        return NULL;
    /* A jump table can lead to a cold part that passes for a function of its own. */
    if (from && from->end == END_INDIRECT_JUMP && has_edge(builder, top, arrival, EDGE_TABLE))
        return follow_tail_call(builder, stack, arrival);
    return start_afresh(builder, stack, arrival);
}

static struct error *add_block(struct builder *builder, struct stack *stack,
                               const struct event *event)
{
    struct arrival arrival = {event->module, event->block,
                              &graph_of(builder, event->module)->blocks.items[event->block],
                              stack->next_depth};
    stack->next_depth = NO_DEPTH;
    TRY(follow(builder, stack, &arrival));
    struct frame *top = &stack->frames.items[stack->frames.count - 1];
    top->block = arrival.id;
    if (arrival.depth != NO_DEPTH)
        top->depth = arrival.depth;
    builder->graph->nodes.items[top->node].exclusive_blocks++;
    return NULL;
}

static void leave_signal(const struct builder *builder, struct stack *stack)
{
    for (uint32_t height = stack->frames.count; height; height--)
        if (builder->graph->nodes.items[stack->frames.items[height - 1].node].kind == CALL_SIGNAL) {
            stack->frames.count = height - 1;
            return;
        }
}

static struct error *add_event(struct builder *builder, const struct event *event)
{
    uint32_t index = map_get(&builder->stack_of_thread, event->thread);
    if (index == NO_ID) {
        index = builder->stacks.count;
        TRY(ARRAY_PUSH(builder->stacks, (struct stack){.next_depth = NO_DEPTH}));
        TRY(map_put(&builder->stack_of_thread, event->thread, index));
    }
    struct stack *stack = &builder->stacks.items[index];
    if (stack->is_after_gap && (event->kind == EVENT_BLOCK || event->kind == EVENT_SIGNAL_ENTER)) {
        stack->is_after_gap = false;
        TRY(push_marker(builder, stack, CALL_GAP, 0));
    }
    switch (event->kind) {
    case EVENT_BLOCK:
        return add_block(builder, stack, event);
    case EVENT_SIGNAL_ENTER:
        return push_marker(builder, stack, CALL_SIGNAL, (uint8_t)event->value);
    case EVENT_SIGNAL_RETURN:
        leave_signal(builder, stack);
        break;
    case EVENT_STACK_DEPTH:
        stack->next_depth = event->value;
        break;
    case EVENT_GAP:
    case EVENT_EXEC:
    case EVENT_THREAD_END:
        builder->graph->gap_count += event->kind == EVENT_GAP;
        stack->is_after_gap = event->kind == EVENT_GAP;
        ARRAY_FREE(stack->frames);
        break;
    default:
        break;
    }
    return NULL;
}

static void builder_free(struct builder *builder)
{
    ARRAY_FOR(stack, builder->stacks)
        ARRAY_FREE(stack->frames);
    ARRAY_FREE(builder->stacks);
    map_free(&builder->stack_of_thread);
    map_free(&builder->callees);
    map_free(&builder->children);
}

/* Fills the builder's graph from a trace's first `block_count` blocks. */
static struct error *replay(struct builder *builder, const char *path,
                            const struct recording *recording, uint32_t thread,
                            uint64_t block_count)
{
    if (recording->mode != MODE_TRACE)
        return error_new(ERROR_INVALID,
                         "%s has no order of blocks, which a call graph needs: its mode is %s. "
                         "Record with --mode trace",
                         path, mode_name(recording->mode));
    builder->graph->recording = recording;
    TRY(ARRAY_PUSH(builder->graph->nodes, (struct call_node){.kind = CALL_ROOT, .parent = NO_ID}));
    AUTO(trace_cursor) cursor = NULL;
    TRY(trace_cursor_open(path, recording, thread, &cursor));
    while (block_count) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            break;
        TRY(add_event(builder, event));
        block_count -= event->kind == EVENT_BLOCK;
    }
    return NULL;
}

struct error *call_stack_at(const char *path, const struct recording *recording, uint32_t thread,
                            uint64_t block_count, call_stack *frames)
{
    AUTO(call_graph) graph = NULL;
    TRY(ALLOCATE(graph, 1));
    CLEANUP(builder_free) struct builder builder = {.graph = graph};
    TRY(replay(&builder, path, recording, thread, block_count));
    ARRAY_FOR(stack, builder.stacks)
        ARRAY_FOR(frame, stack->frames) {
            const struct call_node *node = &graph->nodes.items[frame->node];
            TRY(ARRAY_PUSH(*frames, (struct call_frame){node->kind, node->module, node->function,
                                                        frame->block}));
        }
    return NULL;
}

struct error *call_graph_build(const char *path, const struct recording *recording,
                               struct call_graph **result)
{
    AUTO(call_graph) graph = NULL;
    TRY(ALLOCATE(graph, 1));
    CLEANUP(builder_free) struct builder builder = {.graph = graph};
    TRY(replay(&builder, path, recording, ALL_THREADS, UINT64_MAX));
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
