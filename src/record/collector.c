/* Keeps each thread's path and unfinished signal handlers. */
#include "record/collector.h"

#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "arch/machine.h"
#include "base/clock.h"
#include "process/status.h"

enum {
    /* Handlers that leave by longjmp never return, so old interruptions are forgotten. */
    INTERRUPTIONS_MAX = 64,
    /* A stack pointer that lies further from the interrupted one may be on another stack. */
    UNWOUND_BELOW = 512,
    UNWOUND_ABOVE = 16 << 10,
};

/* Where route.h reports the blocks of one thread. */
struct sink {
    struct route_sink sink;
    struct collector *collector;
    uint32_t thread;
    uint64_t stack; /* or 0 */
};

static bool is_tracing(const struct collector *collector)
{
    return collector->writer != NULL;
}

static struct error *emit(struct collector *collector, struct event event)
{
    return is_tracing(collector) ? writer_add_event(collector->writer, collector->recording, &event)
                                 : NULL;
}

static struct error *emit_block(void *context, uint32_t module, uint32_t block,
                                enum arrival arrival)
{
    struct sink *sink = context;
    struct collector *collector = sink->collector;
    struct collected_thread *thread = &collector->threads.items[sink->thread];
    if (arrival == ARRIVAL_UNEXPLAINED) {
        TRY(recording_add_gap(collector->recording,
                              "a thread skipped a probe in %s, so its trace has a gap",
                              collector->recording->modules.items[module].path));
        TRY(emit(collector, (struct event){.kind = EVENT_GAP, .thread = sink->thread}));
    }
    if (arrival != ARRIVAL_DIRECT && sink->stack) {
        thread->first_stack = thread->first_stack ?: sink->stack;
        TRY(emit(collector, (struct event){.kind = EVENT_STACK_DEPTH,
                                           .thread = sink->thread,
                                           .value = (int64_t)(thread->first_stack - sink->stack)}));
    }
    return emit(collector,
                (struct event){
                    .kind = EVENT_BLOCK, .thread = sink->thread, .module = module, .block = block});
}

#define SINK(name, collector, thread, stack)                                                       \
    struct sink name = {{emit_block, &(name)}, collector, thread, stack}

void collector_release(struct collector *collector)
{
    ARRAY_FOR(thread, collector->threads)
        ARRAY_FREE(thread->interruptions);
    ARRAY_FREE(collector->threads);
    ARRAY_FREE(collector->processes);
    ARRAY_FREE(collector->fresh);
}

struct error *collector_start_thread(struct collector *collector, pid_t tid, uint32_t parent,
                                     uint32_t sibling, uint32_t *thread)
{
    if (sibling == NO_ID)
        TRY(ARRAY_PUSH(collector->processes, (struct collected_process){.crash = NO_ID}));
    uint32_t process = sibling == NO_ID ? collector->processes.count - 1
                                        : collector->threads.items[sibling].process;
    *thread = collector->threads.count;
    TRY(ARRAY_PUSH(collector->threads,
                   (struct collected_thread){.tid = tid, .process = process, .is_alive = true}));
    collector->processes.items[process].live_threads++;
    collector->live_threads++;

    /* A process that is forked inside a handler returns from it too. */
    if (parent != NO_ID && sibling == NO_ID)
        ARRAY_FOR(place, collector->threads.items[parent].interruptions)
            TRY(ARRAY_PUSH(collector->threads.items[*thread].interruptions, *place));
    return emit(collector, (struct event){.kind = EVENT_THREAD_START,
                                          .thread = *thread,
                                          .process = process,
                                          .parent = parent,
                                          .value = tid});
}

struct error *collector_hit(struct collector *collector, uint32_t thread,
                            struct probed_module *module, uint32_t site, enum outcome outcome,
                            uint64_t stack)
{
    /* The kernel may count in the same memory. */
    if (!__atomic_fetch_add(&module->tally.hits[site][outcome], 1, __ATOMIC_RELAXED) &&
        collector->lists_hits)
        TRY(ARRAY_PUSH(collector->fresh, (struct counter_id){module->id, site, outcome}));
    if (!is_tracing(collector))
        return NULL;
    SINK(sink, collector, thread, stack);
    return route_hit(&collector->threads.items[thread].route, module->plan, module->id, site,
                     outcome, &sink.sink);
}

static struct error *finish_route(struct collector *collector, uint32_t thread)
{
    SINK(sink, collector, thread, 0);
    return route_finish(&collector->threads.items[thread].route, &sink.sink);
}

struct error *collector_add_blocks(struct collector *collector, struct block_run *run)
{
    struct collected_thread *thread = &collector->threads.items[run->thread];
    if (!is_tracing(collector))
        return NULL;
    TRY(finish_route(collector, run->thread));
    if (run->stack_count)
        thread->first_stack = thread->first_stack ?: run->stacks[0].value;
    for (uint32_t index = 0; index < run->stack_count; index++)
        run->stacks[index].value = thread->first_stack - run->stacks[index].value;
    return writer_add_blocks(collector->writer, collector->recording, run);
}

static struct tally *tally_of(const struct place *place)
{
    return place->is_detoured ? &place->module->moved_tally : &place->module->tally;
}

static void leave_flow(const struct place *place)
{
    if (place->is_astray)
        return;
    if (place->is_before_block)
        tally_turn_away(tally_of(place), place->address);
    else
        tally_leave(tally_of(place), place->address, place->has_fired);
}

struct error *collector_note_stop(struct collector *collector, uint32_t thread,
                                  const struct place *place)
{
    struct probed_module *module = place->module;
    if (module && place->is_in_system)
        tally_reach(tally_of(place), place->address - 1);
    else if (module)
        leave_flow(place);
    if (!module || place->is_in_system || place->is_detoured)
        return finish_route(collector, thread);
    if (!is_tracing(collector))
        return NULL;
    SINK(sink, collector, thread, 0);
    return route_leave(&collector->threads.items[thread].route, module->plan, module->id,
                       place->address, place->has_fired, &sink.sink);
}

/* A system call or an int3 has moved the thread on to the next block already. */
static uint64_t last_instruction(const struct place *place)
{
    const struct graph *graph = place->module->plan->graph;
    uint32_t block = graph_block_containing(graph, place->address - 1);
    if (!place->is_in_system || block == NO_ID)
        return place->address;
    return place->address - graph->blocks.items[block].last_size;
}

static struct error *note_crash(struct collector *collector, uint32_t process, int signal,
                                bool was_signalled, const struct place *place)
{
    struct recording *recording = collector->recording;
    struct crash crash = {
        .process = process,
        .signal = (uint32_t)signal,
        .module = place->module ? place->module->id : NO_ID,
        .address = place->module ? last_instruction(place) : 0,
    };
    uint32_t *known = &collector->processes.items[process].crash;
    if (*known == NO_ID) {
        TRY(ARRAY_PUSH(recording->crashes, crash));
        *known = recording->crashes.count - 1;
    } else if (was_signalled) {
        recording->crashes.items[*known] = crash;
    }
    return NULL;
}

static struct error *close_thread(struct collector *collector, uint32_t thread, int64_t wait_status)
{
    struct collected_thread *ended = &collector->threads.items[thread];
    ARRAY_FREE(ended->interruptions);
    ended->is_alive = false;
    ended->end_time = clock_seconds();
    collector->processes.items[ended->process].live_threads--;
    collector->live_threads--;
    return emit(collector,
                (struct event){.kind = EVENT_THREAD_END, .thread = thread, .value = wait_status});
}

struct error *collector_end_thread(struct collector *collector, uint32_t thread, int wait_status,
                                   bool was_signalled, const struct place *place)
{
    struct collected_thread *ended = &collector->threads.items[thread];
    TRY(collector_note_stop(collector, thread, place));
    if (WIFSIGNALED(wait_status))
        TRY(note_crash(collector, ended->process, WTERMSIG(wait_status), was_signalled, place));
    return close_thread(collector, thread, wait_status);
}

struct error *collector_lose_thread(struct collector *collector, uint32_t thread)
{
    return close_thread(collector, thread, THREAD_STILL_RUNNING);
}

void collector_forget_ended(struct collector *collector)
{
    __auto_type threads = &collector->threads;
    __auto_type processes = &collector->processes;
    while (threads->count && !threads->items[threads->count - 1].is_alive)
        threads->count--;
    processes->count = 0;
    ARRAY_FOR(thread, *threads) {
        processes->count = MAX(processes->count, thread->process + 1);
        processes->items[thread->process].crash = NO_ID;
    }
    collector->recording->crashes.count = 0;
}

struct error *collector_enter_signal(struct collector *collector, uint32_t thread, int signal,
                                     const struct place *place)
{
    TRY(collector_note_stop(collector, thread, place));
    __auto_type interruptions = &collector->threads.items[thread].interruptions;
    if (interruptions->count == INTERRUPTIONS_MAX)
        memmove(interruptions->items, interruptions->items + 1,
                --interruptions->count * sizeof(*place));
    TRY(ARRAY_PUSH(*interruptions, *place));
    return emit(collector,
                (struct event){.kind = EVENT_SIGNAL_ENTER, .thread = thread, .value = signal});
}

/* Takes the newest interruption with that stack pointer off the thread, and all after it. */
static const struct place *take_interruption(struct collected_thread *thread, uint64_t stack)
{
    for (uint32_t index = thread->interruptions.count; index-- > 0;) {
        if (thread->interruptions.items[index].stack == stack) {
            thread->interruptions.count = index;
            return &thread->interruptions.items[index];
        }
    }
    return NULL;
}

/*
 * Go's scheduler makes the interrupted code appear to have called a function, which later returns
 * to it, perhaps on another thread. Counts from probes can allow for that; their order cannot.
 * Detours see the return.
 */
static struct error *allow_for_injected_call(struct collector *collector, uint32_t thread,
                                             const struct place *place)
{
    const struct place *caller =
        take_interruption(&collector->threads.items[thread], place->stack + sizeof(uint64_t));
    if (!caller || !caller->module || caller->is_fault || caller->is_in_system ||
        caller->is_detoured)
        return NULL;
    tally_join(&caller->module->tally, caller->address, false);
    if (!is_tracing(collector))
        return NULL;
    TRY(recording_add_gap(collector->recording,
                          "a signal handler made %s call a function, and the trace does not follow "
                          "its return. For Go, set GODEBUG=asyncpreemptoff=1",
                          caller->module->path));
    return emit(collector, (struct event){.kind = EVENT_GAP, .thread = thread});
}

/* A handler runs below its frame. The code that it interrupted calls on from near its own stack. */
void collector_unwind_handlers(struct collector *collector, uint32_t thread, uint64_t stack)
{
    __auto_type interruptions = &collector->threads.items[thread].interruptions;
    for (; interruptions->count; interruptions->count--) {
        const struct place *left = &interruptions->items[interruptions->count - 1];
        if (stack - (left->stack - UNWOUND_BELOW) > UNWOUND_BELOW + UNWOUND_ABOVE ||
            left->frame - stack < UNWOUND_BELOW + UNWOUND_ABOVE)
            return;
    }
}

void collector_resume(struct collector *collector, uint32_t thread, const struct place *place,
                      bool is_entry)
{
    struct probed_module *module = place->module;
    if (module && place->is_detoured &&
        !(is_entry && graph_block_at(module->plan->graph, place->address) != NO_ID))
        tally_resume(tally_of(place), place->address, false);
    else if (module)
        tally_join(tally_of(place), place->address, is_entry);
    if (module && !place->is_detoured && is_tracing(collector))
        route_join(&collector->threads.items[thread].route, module->plan, module->id,
                   place->address, is_entry);
}

struct error *collector_return_from_signal(struct collector *collector, uint32_t thread,
                                           const struct place *place, bool *is_entry)
{
    struct collected_thread *returning = &collector->threads.items[thread];
    TRY(finish_route(collector, thread));
    TRY(emit(collector, (struct event){.kind = EVENT_SIGNAL_RETURN, .thread = thread}));
    const struct place *left = take_interruption(returning, place->stack);
    if (!left)
        TRY(allow_for_injected_call(collector, thread, place));

    bool was_in_system = left && left->is_in_system;
    bool restarts_call = was_in_system && place->pointer == left->pointer - SYSTEM_CALL_SIZE;
    *is_entry = !restarts_call && (!left || was_in_system || left->is_before_block ||
                                   left->pointer != place->pointer);
    if (!restarts_call)
        collector_resume(collector, thread, place, *is_entry);
    else if (place->module && !place->is_detoured && is_tracing(collector))
        route_join(&returning->route, place->module->plan, place->module->id, place->address,
                   false);
    return NULL;
}

struct error *collector_mark(struct collector *collector, uint32_t thread, enum event_kind kind,
                             uint32_t module)
{
    struct collected_thread *marked = &collector->threads.items[thread];
    if (kind == EVENT_GAP)
        marked->route = (struct route){0};
    TRY(finish_route(collector, thread));
    if (kind == EVENT_EXEC)
        marked->interruptions.count = 0;
    return emit(collector, (struct event){.kind = kind, .thread = thread, .module = module});
}

static bool halts_in_flow(const struct collected_thread *thread)
{
    return thread->is_halted && thread->halt.module && !thread->halt.is_in_system &&
           !thread->halt.is_astray;
}

void collector_note_halts(struct collector *collector)
{
    ARRAY_FOR(thread, collector->threads)
        if (halts_in_flow(thread))
            leave_flow(&thread->halt);
}

void collector_end_halts(struct collector *collector)
{
    ARRAY_FOR(thread, collector->threads) {
        const struct place *place = &thread->halt;
        if (halts_in_flow(thread) && place->is_before_block)
            tally_join(tally_of(place), place->address, true);
        else if (halts_in_flow(thread))
            tally_resume(tally_of(place), place->address, !place->has_fired);
        thread->is_halted = false;
    }
}

/* A thread that sleeps is in a system call or a page fault; the second is too brief to matter. */
static bool is_asleep(pid_t tid)
{
    struct thread_status status;
    return !error_discard(thread_status_read(tid, &status)) && status.is_asleep;
}

uint32_t collector_count_running(const struct collector *collector)
{
    uint32_t running = 0;
    ARRAY_FOR(thread, collector->threads)
        running += thread->is_alive && !thread->is_halted && !is_asleep(thread->tid);
    return running;
}

struct error *collector_finish(struct collector *collector)
{
    for (uint32_t thread = 0; thread < collector->threads.count; thread++) {
        if (!collector->threads.items[thread].is_alive)
            continue;
        if (is_asleep(collector->threads.items[thread].tid))
            TRY(finish_route(collector, thread));
        TRY(emit(collector, (struct event){.kind = EVENT_THREAD_END,
                                           .thread = thread,
                                           .value = THREAD_STILL_RUNNING}));
    }
    return NULL;
}
