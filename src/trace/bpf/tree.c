/* Reads the event ring and the log of mappings in one order of time, and feeds the collector. */
#include "trace/bpf/tree.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

void tree_release(struct tree *tree)
{
    ARRAY_FOR(process, tree->processes) {
        free(process->escape);
        free(process->ranges.items);
    }
    ARRAY_FREE(tree->processes);
    ARRAY_FREE(tree->unfollowed);
    map_free(&tree->thread_of_id);
    map_free(&tree->thread_of_tid);
    map_free(&tree->process_of_pid);
    map_log_close(&tree->log);
}

static struct error *add_process(struct tree *tree, pid_t pid, uint32_t thread, uint32_t creator)
{
    uint32_t parent =
        creator == NO_ID ? NO_ID : tree->session->collector.threads.items[creator].process;
    TRY(map_put(&tree->process_of_pid, (uint64_t)pid, tree->processes.count));
    TRY(ARRAY_PUSH(tree->processes,
                   (struct tree_process){.pid = pid, .parent = parent, .thread = thread}));
    if (parent == NO_ID)
        return NULL;
    struct tree_process *child = tree_process_of(tree, thread);
    child->is_blind = tree->processes.items[parent].is_blind;
    ARRAY_FOR(range, tree->processes.items[parent].ranges)
        TRY(ARRAY_PUSH(child->ranges, *range));
    return NULL;
}

static struct error *start_thread(struct tree *tree, const struct thread_message *message)
{
    if (map_get(&tree->thread_of_tid, (uint64_t)message->tid) != NO_ID &&
        message->value == NO_THREAD)
        return NULL;
    uint32_t process = map_get(&tree->process_of_pid, (uint64_t)message->pid);
    uint32_t sibling = process == NO_ID ? NO_ID : tree->processes.items[process].thread;
    uint32_t creator = map_get(&tree->thread_of_id, message->value);
    uint32_t thread;
    TRY(collector_start_thread(&tree->session->collector, message->tid, creator, sibling, &thread));
    TRY(map_put(&tree->thread_of_id, message->header.thread, thread));
    TRY(map_put(&tree->thread_of_tid, (uint64_t)message->tid, thread));
    return process == NO_ID ? add_process(tree, message->pid, thread, creator) : NULL;
}

static struct error *locate(struct tree *tree, uint32_t thread,
                            const struct thread_message *message, struct place *place)
{
    uint8_t flags = message->header.flags;
    *place = (struct place){
        .pointer = message->pointer,
        .stack = message->stack,
        .is_in_system = flags & FLAG_IN_SYSTEM,
        .is_fault = flags & FLAG_FAULT,
        .has_fired = flags & FLAG_FIRED,
    };
    const struct tree_process *process = tree_process_of(tree, thread);
    ARRAY_FOR(range, process->ranges) {
        if (!(flags & FLAG_NOT_CODE) && range->start <= place->pointer &&
            place->pointer < range->end) {
            place->module = range->module;
            place->address = place->pointer - range->bias;
        }
    }
    if (process->is_blind && !place->is_in_system && message->header.kind != MESSAGE_SIGNAL_RETURN)
        return recording_add_gap(tree->session->recording,
                                 "a signal came to a process whose mappings are not known, "
                                 "because it descends from a set-id program");
    return NULL;
}

static struct error *end_thread(struct tree *tree, uint32_t thread,
                                const struct thread_message *message)
{
    struct collector *collector = &tree->session->collector;
    struct place place;
    TRY(locate(tree, thread, message, &place));
    if (message->header.flags & FLAG_UNDELIVERED)
        TRY(collector_return_from_signal(collector, thread, &place));
    TRY(collector_end_thread(collector, thread, (int)message->value,
                             message->header.flags & FLAG_SIGNALLED, &place));
    const struct collected_thread *ended = &collector->threads.items[thread];
    map_remove(&tree->thread_of_id, message->header.thread);
    map_remove(&tree->thread_of_tid, (uint64_t)ended->tid);
    if (collector->processes.items[ended->process].live_threads)
        return NULL;

    struct tree_process *process = tree_process_of(tree, thread);
    if (ended->process == 0)
        tree->root_wait_status = (int)message->value;
    map_remove(&tree->process_of_pid, (uint64_t)process->pid);
    ARRAY_FREE(process->ranges);
    return NULL;
}

static struct error *finish_exec(struct tree *tree, uint32_t thread)
{
    struct tree_process *process = tree_process_of(tree, thread);
    process->is_blind = !process->has_begun_exec;
    process->has_begun_exec = false;
    return process->is_blind ? layout_begin_exec(tree, thread) : NULL;
}

static struct error *note_refusal(struct tree *tree, const struct refusal_message *message)
{
    ARRAY_FOR(armed, tree->arming->armed) {
        const char *path = armed->probes && armed->mount >= 0 ? armed->probes->module->path : NULL;
        if (path && strcmp(path_file_name(path), path_file_name(message->path)) == 0)
            return recording_add_gap(
                tree->session->recording,
                "the command could not change %s, because a private copy "
                "lies over it. Build first, or use --engine ptrace or --in-place",
                path);
    }
    return NULL;
}

static struct error *take_thread_message(struct tree *tree, uint32_t thread,
                                         const struct thread_message *message)
{
    struct collector *collector = &tree->session->collector;
    struct place place;
    switch (message->header.kind) {
    case MESSAGE_END:
        return end_thread(tree, thread, message);
    case MESSAGE_EXEC:
        return finish_exec(tree, thread);
    case MESSAGE_SIGNAL:
        TRY(locate(tree, thread, message, &place));
        return collector_enter_signal(collector, thread, (int)message->value, &place);
    case MESSAGE_SIGNAL_RETURN:
        TRY(locate(tree, thread, message, &place));
        return collector_return_from_signal(collector, thread, &place);
    case MESSAGE_UNMAP:
        return layout_unmap(tree, thread,
                            &(struct loaded_range){.start = message->pointer,
                                                   .end = message->pointer + message->value});
    case MESSAGE_UNFOLLOWED:
        TRY(ARRAY_PUSH(tree->unfollowed, (uint32_t)message->pid));
        return recording_add_gap(tree->session->recording,
                                 "process %d forked children, which were not followed. Use "
                                 "--engine ptrace",
                                 tree->session->options->pid);
    default:
        return note_refusal(tree, (const void *)message);
    }
}

static struct error *take_message(struct tree *tree, const struct message_header *header)
{
    if (header->kind == MESSAGE_START)
        return start_thread(tree, (const void *)header);
    struct collector *collector = &tree->session->collector;
    uint32_t thread = map_get(&tree->thread_of_id, header->thread);
    if (thread == NO_ID)
        return NULL;
    if (header->flags & FLAG_AFTER_LOSS)
        TRY(collector_mark(collector, thread, EVENT_GAP, NO_ID));
    if (header->kind != MESSAGE_HIT)
        return take_thread_message(tree, thread, (const void *)header);
    const struct hit_message *hit = (const void *)header;
    return collector_hit(collector, thread, tree->session->modules.list.items[header->module],
                         hit->site, header->flags & FLAG_TAKEN ? OUTCOME_TAKEN : OUTCOME_PLAIN,
                         hit->stack);
}

/* Applies the records up to `time`, and any that were fetched before `batch`. */
static struct error *apply_records(struct tree *tree, uint64_t time, uint64_t batch)
{
    for (const struct map_record *record;
         (record = map_log_peek(&tree->log)) && (record->time <= time || record->batch < batch);
         tree->log.taken++)
        TRY(layout_apply(tree, record));
    return NULL;
}

/*
 * The log is fetched after the ring's end is read, so it has all that came before those messages.
 * What an earlier fetch brought cannot wait for a message that is still to come.
 */
struct error *tree_update(struct tree *tree)
{
    struct ring *ring = &tree->channel->events;
    unsigned long end = ring_end(ring);
    TRY(map_log_fetch(&tree->log));
    for (const struct message_header *header; (header = ring_peek(ring, end)); ring_pop(ring)) {
        TRY(apply_records(tree, header->time, 0));
        TRY(take_message(tree, header));
    }
    return *ring->consumed == end ? apply_records(tree, 0, tree->log.batch) : NULL;
}

struct error *tree_expect_exec(struct tree *tree, pid_t pid)
{
    /* The process waits for us, so two updates bring all that it has done. */
    TRY(tree_update(tree));
    TRY(tree_update(tree));
    uint32_t process = map_get(&tree->process_of_pid, (uint64_t)pid);
    if (process != NO_ID)
        free(TAKE(tree->processes.items[process].escape));
    return NULL;
}

struct error *tree_finish(struct tree *tree)
{
    struct recording *recording = tree->session->recording;
    TRY(tree_update(tree));
    TRY(apply_records(tree, UINT64_MAX, 0));
    ARRAY_FOR(process, tree->processes)
        TRY(layout_settle_escape(tree, process));
    if (tree->log.has_lost_records)
        TRY(recording_add_gap(recording, "the kernel's log of the target's mappings overflowed"));
    uint64_t lost = tree->channel->state->lost_events;
    if (lost)
        TRY(recording_add_gap(recording,
                              "%" PRIu64 " events were lost because the buffer was full. Use a "
                              "larger --buffer-size",
                              lost));
    return NULL;
}
