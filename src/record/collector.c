/* Keeps the threads and processes from their start to their end, and notes crashes. */
#include "record/collector.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "process/status.h"
#include "record/collector_events.h"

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
    return collector_emit(collector, (struct event){.kind = EVENT_THREAD_START,
                                                    .thread = *thread,
                                                    .process = process,
                                                    .parent = parent,
                                                    .value = tid});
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
    return collector_emit(
        collector,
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
            TRY(collector_finish_route(collector, thread));
        TRY(collector_emit(collector, (struct event){.kind = EVENT_THREAD_END,
                                                     .thread = thread,
                                                     .value = THREAD_STILL_RUNNING}));
    }
    return NULL;
}
