/* Walks the code as PT's packets direct, and takes the streams in turn by time. */
#include "hwtrace/formats.h"
#include "hwtrace/pt/ahead.h"

enum {
    HELD_RUNS = 8192,
};

struct flow {
    struct walker walker;
    struct pt_window window;
    struct token token; /* the next, which is not yet used up */
    struct pt_ahead ahead;
    struct return_stack returns;
    uint32_t runs_since_token;
    /* A target may then come after later bits, so that it is no place to pick the path up. */
    bool defers_targets;
};

/* Atom cores, alone or in a hybrid processor. */
static bool is_known_to_defer(const struct processor *processor)
{
    static const uint8_t models[] = {0x5c, 0x5f, 0x7a, 0x86, 0x8a, 0x96, 0x97, 0x9a,
                                     0x9c, 0xaa, 0xac, 0xaf, 0xb5, 0xb6, 0xb7, 0xba,
                                     0xbd, 0xbe, 0xbf, 0xc5, 0xc6, 0xcc, 0xdd};
    return processor->is_intel && processor->family == 6 &&
           memchr(models, (int)processor->model, sizeof(models));
}

static void update_time(struct flow *flow)
{
    const struct pt_window *window = &flow->window;
    pt_clock_read(&window->reader.clock, &window->data->pt, window->reference, &flow->walker.time);
}

/* The code before a packet runs at that packet's time; before a PSB, at the time before it. */
static inline struct error *next_token(struct flow *flow)
{
    struct walker *walker = &flow->walker;
    flow->runs_since_token = 0;
    flow->window.reader.bit_count -= flow->token.kind == TOKEN_BIT;
    TRY(pt_window_next(&flow->window, &flow->token));
    enum token_kind kind = flow->token.kind;
    bool may_change =
        walker->range.period.until != UINT64_MAX || walker->decoding->data->pokes.count;
    if (walker->state != WALKER_RUNNING ||
        (kind == TOKEN_BIT ? may_change : kind != TOKEN_POSITION))
        update_time(flow);
    return walker->held.count < HELD_RUNS ? NULL : walker_confirm(walker, HELD_RUNS / 2);
}

/* The next instruction that needs a packet has none that fits. */
static struct error *run_dry(struct flow *flow)
{
    const struct token *token = &flow->token;
    return token->kind == TOKEN_DISABLE ? walker_leave(&flow->walker)
                                        : walker_mismatch(&flow->walker);
}

static struct error *go_to_target(struct flow *flow)
{
    struct walker *walker = &flow->walker;
    uint64_t address = flow->token.address;
    TRY(walker_pass(walker, RUN_EXIT_PLAIN));
    TRY(walker_confirm(walker, 0));
    TRY(next_token(flow));
    return walker_move(walker, address, RUN_ENTRY_TRANSFER);
}

static struct error *follow_indirect(struct flow *flow)
{
    uint64_t address;
    if (flow->token.kind == TOKEN_TARGET)
        return go_to_target(flow);
    if (flow->token.kind != TOKEN_BIT || !pt_reader_take_deferred(&flow->window.reader, &address))
        return run_dry(flow);
    flow->runs_since_token = 0;
    TRY(walker_pass(&flow->walker, RUN_EXIT_PLAIN));
    return walker_move(&flow->walker, address, RUN_ENTRY_TRANSFER);
}

static struct error *follow_return(struct flow *flow)
{
    struct walker *walker = &flow->walker;
    const struct token *token = &flow->token;
    uint64_t address = return_stack_pop(&flow->returns);
    if (token->kind == TOKEN_TARGET)
        return go_to_target(flow);
    if (token->kind != TOKEN_BIT || !pt_reader_bit(&flow->window.reader) ||
        !walker->decoding->data->pt.compresses_returns)
        return run_dry(flow);
    TRY(walker_pass(walker, RUN_EXIT_PLAIN));
    if (!address) {
        TRY(walker_confirm(walker, 0));
        return walker_lose(walker, "a function returned whose call was not decoded");
    }
    TRY(next_token(flow));
    return walker_move(walker, address, RUN_ENTRY_TRANSFER);
}

/* The target is taken up like any resumption, as it may be in another thread. */
static struct error *follow_far(struct flow *flow)
{
    uint64_t address;
    if (flow->token.kind == TOKEN_TARGET)
        return walker_leave(&flow->walker);
    if (flow->token.kind != TOKEN_BIT || !pt_reader_take_deferred(&flow->window.reader, &address))
        return run_dry(flow);
    flow->runs_since_token = 0;
    TRY(walker_leave(&flow->walker));
    return walker_resume(&flow->walker, address);
}

static inline struct error *follow_run(struct flow *flow)
{
    struct walker *walker = &flow->walker;
    const struct token *token = &flow->token;
    const struct code_run *run = walker_run(walker);
    bool to_target = run->transfer != TRANSFER_NONE;
    if (run_calls(run))
        return_stack_push(&flow->returns, run_end(run) + walker->range.bias);
    switch (run->transfer) {
    case TRANSFER_BRANCH:
        if (token->kind != TOKEN_BIT)
            return run_dry(flow);
        to_target = pt_reader_bit(&flow->window.reader);
        TRY(walker_pass(walker, to_target));
        TRY(next_token(flow));
        return walker_follow(walker, to_target);
    case TRANSFER_INDIRECT_CALL:
    case TRANSFER_INDIRECT_JUMP:
        return follow_indirect(flow);
    case TRANSFER_RETURN:
        return follow_return(flow);
    case TRANSFER_FAR:
        return follow_far(flow);
    default:
        break;
    }
    /* More runs than there are, with no packet used, is a loop that the trace does not leave. */
    if (run->barrier || ++flow->runs_since_token > walker->decoding->path.code.runs.count)
        return walker_mismatch(walker);
    if (token_disables_after(token, run, walker->range.bias))
        return walker_leave(walker);
    TRY(walker_pass(walker, RUN_EXIT_PLAIN));
    return walker_follow(walker, to_target);
}

/* The token names a place in the current run. */
static struct error *reach(struct flow *flow, uint64_t address)
{
    struct walker *walker = &flow->walker;
    struct token *token = &flow->token;
    const struct code_run *run = walker_run(walker);
    /* Erratum SKD022: a VM entry that stops tracing looks as if it had been interrupted. */
    if (run->system == SYSTEM_ENTERS_GUEST && token->kind == TOKEN_INTERRUPT && !token->address &&
        address == run_end(run) - run->last_size + walker->range.bias) {
        token->kind = TOKEN_DISABLE;
        return walker_leave(walker);
    }
    TRY(walker_advance_to(walker, address));
    if (walker->state != WALKER_RUNNING)
        return NULL;
    if (token->kind == TOKEN_INTERRUPT) {
        walker_interrupt(walker);
        token->kind = token->address ? TOKEN_TARGET : TOKEN_DISABLE;
        return NULL;
    }
    enum run_entry entry = token->kind == TOKEN_ABORT ? RUN_ENTRY_TRANSFER : walker->entry;
    address = token->address;
    update_time(flow);
    TRY(next_token(flow));
    return walker_move(walker, address, entry);
}

/* Goes to the end of a stretch that was decoded ahead, or else through one run. */
static struct error *follow_stretch(struct flow *flow)
{
    const struct pt_stretch *stretch;
    TRY(pt_ahead_use(&flow->ahead, &flow->walker, &flow->window, &flow->token, &flow->returns,
                     &stretch));
    if (!stretch)
        return follow_run(flow);
    pt_window_adopt(&flow->window, &stretch->reader, stretch->end_position);
    flow->token = stretch->token;
    flow->runs_since_token = 0;
    if (flow->token.kind == TOKEN_END)
        TRY(pt_window_next(&flow->window, &flow->token));
    if (flow->token.kind != TOKEN_POSITION)
        update_time(flow);
    return walker_move(&flow->walker, stretch->end_address, stretch->end_entry);
}

static struct error *follow_while_running(struct flow *flow)
{
    struct walker *walker = &flow->walker;
    const struct token *token = &flow->token;
    while (walker->state == WALKER_RUNNING) {
        if (token->kind <= TOKEN_TARGET || token->kind == TOKEN_DISABLE) {
            bool is_confirmed = !walker->held.count && token->kind != TOKEN_DISABLE;
            TRY(is_confirmed ? follow_stretch(flow) : follow_run(flow));
            continue;
        }
        if (token->kind == TOKEN_LOSS)
            return NULL;
        if (token->kind == TOKEN_END)
            return walker_lose(walker, "the trace ends while the program runs");
        uint64_t address = token_place(token);
        TRY(walker_is_before(walker, address) ? reach(flow, address) : follow_run(flow));
    }
    return NULL;
}

/* Returns made unseen change the processor's stack, except in a kernel that comes back as it went.
 */
static struct error *resume(struct flow *flow, uint64_t address)
{
    struct walker *walker = &flow->walker;
    bool is_undisturbed = is_kernel_address(address)
                              ? !walker->decoding->has_seen_kernel
                              : path_expects(&walker->decoding->path, walker->thread, address);
    if (walker->state == WALKER_BLIND && !is_undisturbed)
        flow->returns.count = 0;
    uint64_t time = walker->time;
    TRY(next_token(flow));
    /* Which program the thread runs is a matter of when it resumed, and not of the next packet. */
    uint64_t next_time = flow->token.kind == TOKEN_POSITION ? time : walker->time;
    walker->time = time;
    TRY(walker_resume(walker, address));
    walker->time = next_time;
    return walker->state == WALKER_RUNNING && next_time != time
               ? walker_move(walker, address, walker->entry)
               : NULL;
}

/* A token that gives no place to go on from. */
static struct error *skip_token(struct flow *flow)
{
    struct walker *walker = &flow->walker;
    const struct token *token = &flow->token;
    if (token->kind == TOKEN_BIT && walker->state == WALKER_STOPPED)
        TRY(walker_lose(walker, "the trace goes on from an unknown place"));
    else if (token->kind == TOKEN_BIT && pt_reader_bit(&flow->window.reader) &&
             walker->decoding->data->pt.compresses_returns && !walker_is_in_unseen_kernel(walker))
        TRY(walker_miss(walker));
    else if (token->kind == TOKEN_TARGET && !is_kernel_address(token->address))
        TRY(walker_miss(walker));
    return next_token(flow);
}

/* Goes on until the stream ends or its CPU turns to another task. */
static struct error *follow_turn(struct flow *flow)
{
    struct walker *walker = &flow->walker;
    struct token *token = &flow->token;
    for (bool is_first = true;; is_first = false) {
        TRY(follow_while_running(flow));
        if (token->kind == TOKEN_END)
            return NULL;
        update_time(flow);
        if (token->kind == TOKEN_LOSS) {
            walker->decoding->path.has_lost_turns |= flow->window.stream->cpu != NO_ID;
            TRY(walker_lose(walker, token->cause));
            token->kind = token->address ? TOKEN_ENABLE : TOKEN_DISABLE;
        }
        if (token->kind == TOKEN_BIT || token->kind == TOKEN_DISABLE || !token->address ||
            (token->kind == TOKEN_TARGET && walker->state == WALKER_BLIND &&
             flow->defers_targets)) {
            TRY(skip_token(flow));
            continue;
        }
        /* Kernel code stays with the task that entered it: switches are not timed well enough. */
        bool may_switch = token->kind == TOKEN_ENABLE || !is_kernel_address(token->address);
        if (walker->task == NO_ID || (may_switch && walker->time >= walker->turn_until)) {
            if (!is_first)
                return NULL;
            TRY(walker_take_turn(walker));
        }
        TRY(resume(flow, token->address));
    }
}

typedef ARRAY(struct flow) flow_array;

static void flows_free(flow_array *flows)
{
    ARRAY_FOR(flow, *flows) {
        walker_free(&flow->walker);
        pt_ahead_free(&flow->ahead);
        pt_window_free(&flow->window);
    }
    ARRAY_FREE(*flows);
}

/* A thread's turns do not overlap, so taking whole turns by their start keeps its order. */
static struct flow *earliest_flow(const struct decoding *decoding, const flow_array *flows)
{
    const struct schedule *schedules = decoding->tasks.schedules.items;
    struct flow *best = NULL;
    ARRAY_FOR(flow, *flows)
        if (flow->token.kind != TOKEN_END &&
            (!best || (COMPARE(flow->walker.time, best->walker.time)
                           ?: COMPARE(schedules[flow->walker.stream].task,
                                      schedules[best->walker.stream].task)) < 0))
            best = flow;
    return best;
}

struct error *pt_decode(struct decoding *decoding, bool counts_packets)
{
    const struct perf_data *data = decoding->data;
    CLEANUP(pt_crew_free) struct pt_crew crew = {0};
    TRY(pt_crew_start(&crew, &decoding->path.code));
    CLEANUP(flows_free) flow_array flows = {0};
    if (counts_packets)
        TRY(pt_count_packets(data, &decoding->path.witness->packets));
    TRY(ARRAY_RESERVE(flows, data->streams.count));
    for (uint32_t stream = 0; stream < data->streams.count; stream++) {
        struct flow *flow = &flows.items[flows.count++];
        *flow = (struct flow){
            .walker = walker_of(decoding, stream),
            .window = pt_window_of(data, stream, &decoding->progress),
            .token.kind = TOKEN_END,
            .ahead.crew = &crew,
            .defers_targets = is_known_to_defer(&data->processor),
        };
        TRY(next_token(flow));
    }
    for (struct flow *flow; (flow = earliest_flow(decoding, &flows));) {
        TRY(follow_turn(flow));
        if (flow->token.kind != TOKEN_END)
            continue;
        pt_ahead_drop(&flow->ahead);
        pt_ahead_free(&flow->ahead);
        pt_window_free(&flow->window);
    }
    pt_crew_add_counts(&crew);
    return NULL;
}
