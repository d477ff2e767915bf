/*
 * Rebuilds a thread's stack from the order of its blocks. A callee is put above a function only if
 * that function was certainly still on the stack, or had just jumped to it.
 */
#include "report/call_stack.h"

#include "store/load.h"

#define NO_DEPTH INT64_MIN

enum way {
    WAY_ANY = 1 << 0,  /* out by a call, a return or into an import, and in to any block */
    WAY_JUMP = 1 << 1, /* out by an indirect jump, and in to an entry or a return site */
};

/* A block that control has reached. */
struct stack_arrival {
    uint32_t module, id;
    const struct block *block;
    int64_t depth;
};

static const struct graph *graph_of(const struct call_stack *stack, uint32_t module)
{
    return stack->recording->modules.items[module].graph;
}

static const struct block *latest_block(const struct call_stack *stack,
                                        const struct call_frame *frame)
{
    return frame->block == NO_ID ? NULL
                                 : &graph_of(stack, frame->module)->blocks.items[frame->block];
}

static bool is_call(const struct block *block)
{
    return block && (block->end == END_CALL || block->end == END_INDIRECT_CALL);
}

static bool is_import(const struct call_stack *stack, const struct call_frame *frame)
{
    return frame->module != NO_ID &&
           graph_of(stack, frame->module)->functions.items[frame->function].flags & FUNCTION_IMPORT;
}

/* Whether the frame is that of an import stub, or has just jumped to an import without one. */
static bool has_left_module(const struct call_stack *stack, const struct call_frame *frame)
{
    const struct block *block = latest_block(stack, frame);
    return is_import(stack, frame) || (block && block->flags & BLOCK_END_IMPORT);
}

static struct call_frame *top_of(const struct call_stack *stack)
{
    return stack->frames.count ? &stack->frames.items[stack->frames.count - 1] : NULL;
}

static uint64_t bit_of(uint32_t block)
{
    return 1ULL << block % 64;
}

static inline struct error *push(struct call_stack *stack, struct call_frame frame)
{
    frame.block = frame.node = NO_ID;
    frame.depth = NO_DEPTH;
    return ARRAY_PUSH(stack->frames, frame);
}

static inline struct error *push_function(struct call_stack *stack,
                                          const struct stack_arrival *arrival, bool is_tail)
{
    return push(stack, (struct call_frame){.kind = CALL_FUNCTION,
                                           .module = arrival->module,
                                           .function = arrival->block->function,
                                           .is_tail = is_tail,
                                           .is_entered = arrival->block->flags & BLOCK_ENTRY});
}

static struct error *push_marker(struct call_stack *stack, enum call_kind kind, uint32_t signal)
{
    return push(stack, (struct call_frame){
                           .kind = kind, .module = NO_ID, .function = signal, .is_entered = true});
}

static bool runs_in(const struct call_frame *frame, const struct stack_arrival *arrival)
{
    return frame->module == arrival->module && frame->function == arrival->block->function;
}

static bool has_edge(const struct call_stack *stack, const struct call_frame *frame,
                     const struct stack_arrival *arrival, enum edge_kind kind)
{
    if (frame->module != arrival->module || frame->block == NO_ID)
        return false;
    FOR_EDGES(edge, graph_of(stack, frame->module), frame->block)
        if (edge->kind == kind && edge->to == arrival->id)
            return true;
    return false;
}

static inline bool returns_to(const struct call_stack *stack, const struct call_frame *frame,
                              const struct stack_arrival *arrival)
{
    const struct block *call = latest_block(stack, frame);
    if (!is_call(call) || frame->module != arrival->module ||
        call->address + call->size != arrival->block->address)
        return false;
    /* After a call that never returns comes the next function. */
    return !(arrival->block->flags & BLOCK_ENTRY) || has_edge(stack, frame, arrival, EDGE_RESUME);
}

/* How many frames there are up to the innermost that waits at a call, or is a signal or a gap. */
static inline uint32_t waiting_height(const struct call_stack *stack)
{
    uint32_t height = stack->frames.count;
    for (; height; height--) {
        const struct call_frame *frame = &stack->frames.items[height - 1];
        if (frame->module == NO_ID || is_call(latest_block(stack, frame)))
            break;
    }
    return height;
}

/*
 * The height of the frame that a longjmp, an exception or an unmatched return comes back to, or 0.
 * Of several calls of one function, the innermost that fits the evidence wins.
 */
static uint32_t unwound_height(const struct call_stack *stack, const struct stack_arrival *arrival)
{
    uint32_t best = 0, innermost = 0;
    uint64_t best_distance = UINT64_MAX;
    for (uint32_t height = stack->frames.count; height; height--) {
        const struct call_frame *frame = &stack->frames.items[height - 1];
        if (has_edge(stack, frame, arrival, EDGE_UNWIND) || returns_to(stack, frame, arrival))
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
        if (!distance)
            break;
    }
    return best ?: innermost;
}

/* A jump between functions. Coming round to one of the same chain again does not deepen it. */
static struct error *follow_tail_call(struct call_stack *stack, const struct stack_arrival *arrival)
{
    for (uint32_t height = stack->frames.count; height; height--) {
        struct call_frame *frame = &stack->frames.items[height - 1];
        if (runs_in(frame, arrival)) {
            frame->is_entered = arrival->block->flags & BLOCK_ENTRY;
            stack->frames.count = height;
            return NULL;
        }
        if (!frame->is_tail)
            break;
    }
    return push_function(stack, arrival, true);
}

/*
 * The height of the frame that stands for unseen code which still runs, or else `waiting`. That is
 * an import to which the waiting call led without any unseen step, so that its return would show.
 */
static uint32_t import_height(const struct call_stack *stack, uint32_t waiting)
{
    const struct call_frame *frames = stack->frames.items;
    for (uint32_t index = waiting; index && index < stack->frames.count; index++) {
        const struct block *from = latest_block(stack, &frames[index - 1]);
        bool is_direct = from && from->end != END_INDIRECT_CALL && from->end != END_INDIRECT_JUMP;
        if (index == waiting && is_import(stack, &frames[index]))
            return index + 1;
        if (!is_direct || (index > waiting && !frames[index].is_tail))
            break;
        if (has_left_module(stack, &frames[index]))
            return index + 1;
    }
    return waiting;
}

/* A function starts, called by code that the trace does not show. */
static struct error *follow_callback(struct call_stack *stack, const struct stack_arrival *arrival)
{
    stack->frames.count = import_height(stack, waiting_height(stack));
    return push_function(stack, arrival, false);
}

/* Control is in the middle of a function that is not on the stack, as after a coroutine switch. */
static struct error *start_afresh(struct call_stack *stack, const struct stack_arrival *arrival)
{
    while (top_of(stack) && top_of(stack)->module != NO_ID)
        stack->frames.count--;
    return push_function(stack, arrival, false);
}

/* Whether an indirect jump led straight to a function's entry, with no unseen code between. */
static bool is_indirect_tail_call(const struct call_stack *stack, const struct call_frame *top,
                                  const struct stack_arrival *arrival)
{
    return !has_left_module(stack, top) || top->module != arrival->module;
}

static bool is_return_site(const struct stack_arrival *arrival)
{
    return arrival->id && is_call(arrival->block - 1);
}

/* An indirect jump may be a tail call, after which the same function is called or returned to. */
static bool stays_in_frame(const struct call_stack *stack, const struct call_frame *top,
                           const struct stack_arrival *arrival)
{
    if (!runs_in(top, arrival))
        return false;
    if (latest_block(stack, top)->end != END_INDIRECT_JUMP)
        return true;
    if (has_left_module(stack, top))
        return false;
    return !(arrival->block->flags & BLOCK_ENTRY || is_return_site(arrival)) ||
           has_edge(stack, top, arrival, EDGE_TABLE);
}

/* With branch protection, a stub's first call leads to an entry elsewhere that binds it. */
static bool is_lazy_binding(const struct call_stack *stack, const struct call_frame *top,
                            const struct stack_arrival *arrival)
{
    return is_import(stack, top) && top->module == arrival->module &&
           arrival->block->end == END_JUMP && !is_return_site(arrival);
}

static inline void resume(struct call_stack *stack, uint32_t height,
                          const struct stack_arrival *arrival)
{
    stack->frames.count = height;
    stack->frames.items[height - 1].resumed |= bit_of(arrival->id);
}

/* Moves the stack so that its top frame is the one in which the block runs. */
static struct error *follow(struct call_stack *stack, const struct stack_arrival *arrival)
{
    struct call_frame *top = top_of(stack);
    const struct block *from = top ? latest_block(stack, top) : NULL;
    bool is_entry = arrival->block->flags & BLOCK_ENTRY;
    if (from && !is_call(from) && from->end != END_RETURN) {
        if (stays_in_frame(stack, top, arrival))
            return NULL;
        /* The lazy-binding code that import stubs share counts as part of each. */
        if (has_edge(stack, top, arrival, EDGE_JUMP) || has_edge(stack, top, arrival, EDGE_FALL))
            return is_import(stack, top) ? NULL : follow_tail_call(stack, arrival);
    }

    uint32_t height = waiting_height(stack);
    if (height && returns_to(stack, &stack->frames.items[height - 1], arrival)) {
        resume(stack, height, arrival);
        return NULL;
    }
    if (is_call(from) && (is_entry || has_edge(stack, top, arrival, EDGE_CALL)))
        return push_function(stack, arrival, false);
    if (is_entry && !(arrival->block->flags & BLOCK_LANDING_PAD)) {
        if (from && from->end == END_INDIRECT_JUMP && is_indirect_tail_call(stack, top, arrival))
            return follow_tail_call(stack, arrival);
        return follow_callback(stack, arrival);
    }

    height = unwound_height(stack, arrival);
    if (height) {
        stack->frames.count = height;
        return NULL;
    }
    if (from && from->end == END_INDIRECT_JUMP && is_lazy_binding(stack, top, arrival))
        return NULL;
    /* A jump table can lead to a cold part that passes for a function of its own. */
    if (from && from->end == END_INDIRECT_JUMP && has_edge(stack, top, arrival, EDGE_TABLE))
        return follow_tail_call(stack, arrival);
    return start_afresh(stack, arrival);
}

static struct error *mark_gap(struct call_stack *stack)
{
    if (!stack->is_after_gap)
        return NULL;
    stack->is_after_gap = false;
    return push_marker(stack, CALL_GAP, 0);
}

static inline struct error *add_block(struct call_stack *stack, uint32_t module, uint32_t block)
{
    struct stack_arrival arrival = {module, block, &graph_of(stack, module)->blocks.items[block],
                                    stack->next_depth};
    stack->next_depth = NO_DEPTH;
    TRY(mark_gap(stack) ?: follow(stack, &arrival));
    struct call_frame *top = &stack->frames.items[stack->frames.count - 1];
    top->block = arrival.id;
    if (arrival.depth != NO_DEPTH)
        top->depth = arrival.depth;
    return NULL;
}

static void leave_signal(struct call_stack *stack)
{
    for (uint32_t height = stack->frames.count; height; height--)
        if (stack->frames.items[height - 1].kind == CALL_SIGNAL) {
            stack->frames.count = height - 1;
            return;
        }
}

struct call_stack call_stack_of(const struct recording *recording)
{
    return (struct call_stack){.recording = recording, .next_depth = NO_DEPTH};
}

struct error *call_stack_follow(struct call_stack *stack, const struct event *event)
{
    switch (event->kind) {
    case EVENT_BLOCK:
        return add_block(stack, event->module, event->block);
    case EVENT_SIGNAL_ENTER:
        TRY(mark_gap(stack));
        return push_marker(stack, CALL_SIGNAL, (uint8_t)event->value);
    case EVENT_SIGNAL_RETURN:
        leave_signal(stack);
        break;
    case EVENT_STACK_DEPTH:
        stack->next_depth = event->value;
        break;
    case EVENT_GAP:
    case EVENT_EXEC:
    case EVENT_THREAD_END:
        stack->is_after_gap = event->kind == EVENT_GAP;
        ARRAY_FREE(stack->frames);
        break;
    default:
        break;
    }
    return NULL;
}

struct error *call_stack_brief(const struct graph *graph, struct block_brief **result)
{
    struct block_brief *briefs;
    TRY(ALLOCATE(briefs, graph->blocks.count));
    *result = briefs;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        bool leaves = is_call(block) || block->end == END_RETURN ||
                      block->flags & BLOCK_END_IMPORT ||
                      graph->functions.items[block->function].flags & FUNCTION_IMPORT;
        bool is_open = block->flags & BLOCK_ENTRY || (id && is_call(block - 1));
        briefs[id] = (struct block_brief){
            block->function, leaves ? WAY_ANY : (block->end == END_INDIRECT_JUMP) * WAY_JUMP,
            WAY_ANY | is_open * WAY_JUMP};
    }
    return NULL;
}

/* Gives the last of the run's depths that come before the block at `end`, or else `depth`. */
static inline int64_t take_depths(struct block_run_cursor *position, uint32_t end, int64_t depth)
{
    const struct block_run *run = position->run;
    while (position->stack_index < run->stack_count &&
           run->stacks[position->stack_index].index < end)
        depth = (int64_t)run->stacks[position->stack_index++].value;
    return depth;
}

/* What follow() would do for a plain call or return, which most steps between frames are. */
static inline struct error *step_in_run(struct call_stack *stack,
                                        const struct block_run_cursor *position)
{
    uint32_t module = position->run->module, id = position->run->blocks[position->index];
    const struct block *blocks = graph_of(stack, module)->blocks.items;
    const struct call_frame *top = &stack->frames.items[stack->frames.count - 1];
    const struct block *from = &blocks[top->block];
    struct stack_arrival arrival = {module, id, &blocks[id], stack->next_depth};
    bool is_entry = arrival.block->flags & BLOCK_ENTRY;
    if (from->end == END_RETURN && !is_entry && stack->frames.count > 1 &&
        top[-1].module == module && top[-1].block == id - 1 && is_return_site(&arrival) &&
        blocks[id - 1].address + blocks[id - 1].size == arrival.block->address)
        resume(stack, stack->frames.count - 1, &arrival);
    else if (is_call(from) && is_entry && from->address + from->size != arrival.block->address)
        TRY(push_function(stack, &arrival, false));
    else
        return add_block(stack, module, id);
    if (arrival.depth != NO_DEPTH)
        stack->frames.items[stack->frames.count - 1].depth = arrival.depth;
    return NULL;
}

struct error *call_stack_follow_run(struct call_stack *stack, struct block_run_cursor *position)
{
    const struct block_run *run = position->run;
    const struct block_brief *briefs = position->briefs;
    const uint32_t *block = run->blocks + position->index, *end = run->blocks + run->count;
    TRY(position->index ? step_in_run(stack, position) : add_block(stack, run->module, *block));
    struct call_frame *top = &stack->frames.items[stack->frames.count - 1];
    uint32_t function = top->function;
    for (unsigned ways_out = briefs[*block].ways_out; ++block < end;) {
        struct block_brief next = briefs[*block];
        if ((next.function ^ function) | (next.ways_in & ways_out))
            break;
        ways_out = next.ways_out;
    }
    top->block = block[-1];
    position->index = (uint32_t)(block - run->blocks);
    top->depth = take_depths(position, position->index, top->depth);
    stack->next_depth = take_depths(position, position->index + 1, NO_DEPTH);
    return NULL;
}

struct error *call_stack_at(const char *path, const struct recording *recording, uint32_t thread,
                            uint64_t block_count, call_frame_array *frames)
{
    AUTO_FREE struct call_stack stack = call_stack_of(recording);
    AUTO(trace_cursor) cursor = NULL;
    TRY(trace_cursor_open(path, recording, thread, &cursor));
    while (block_count) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            break;
        TRY(call_stack_follow(&stack, event));
        block_count -= event->kind == EVENT_BLOCK;
    }
    *frames = stack.frames;
    stack.frames.items = NULL;
    return NULL;
}
