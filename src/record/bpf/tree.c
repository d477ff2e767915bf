/* Reads the event ring and feeds the collector. */
#include "record/bpf/tree.h"

#include <inttypes.h>
#include <linux/kcmp.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "record/bpf/layout.h"

void tree_release(struct tree *tree)
{
    ARRAY_FOR(process, tree->processes) {
        free(process->escape);
        free(process->ranges.items);
    }
    ARRAY_FREE(tree->processes);
    ARRAY_FREE(tree->unfollowed);
    map_free(&tree->thread_of_id);

    map_free(&tree->process_of_pid);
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

    ARRAY_FOR(range, tree->processes.items[parent].ranges)
        TRY(ARRAY_PUSH(child->ranges, *range));
    return NULL;
}

static struct error *start_thread(struct tree *tree, const struct thread_message *message)
{
    uint32_t process = map_get(&tree->process_of_pid, (uint64_t)message->pid);
    uint32_t sibling = process == NO_ID ? NO_ID : tree->processes.items[process].thread;
    uint32_t creator = map_get(&tree->thread_of_id, message->value);
    uint32_t thread;
    TRY(collector_start_thread(&tree->session->collector, message->tid, creator, sibling, &thread));
    TRY(map_put(&tree->thread_of_id, message->header.thread, thread));

    return process == NO_ID ? add_process(tree, message->pid, thread, creator) : NULL;
}

static struct place locate(const struct tree *tree, uint32_t thread,
                           const struct thread_message *message)
{
    uint8_t flags = message->header.flags;
    struct place place = {
        .pointer = message->pointer,
        .stack = message->stack,
        .is_in_system = flags & FLAG_IN_SYSTEM,
        .is_fault = flags & FLAG_FAULT,
        .has_fired = flags & FLAG_FIRED,
    };
    /* A system call may be the last instruction of a range. */
    uint64_t inside = place.pointer - place.is_in_system;
    ARRAY_FOR(range, tree_process_of(tree, thread)->ranges) {
        if (!(flags & FLAG_NOT_CODE) && range->start <= inside && inside < range->end) {
            place.module = range->module;
            place.address = place.pointer - range->bias;
        }
    }
    return place;
}

static struct error *end_thread(struct tree *tree, uint32_t thread,
                                const struct thread_message *message)
{
    struct collector *collector = &tree->session->collector;
    struct place place = locate(tree, thread, message);
    if (message->header.flags & FLAG_UNDELIVERED)
        TRY(collector_return_from_signal(collector, thread, &place));
    TRY(collector_end_thread(collector, thread, (int)message->value,
                             message->header.flags & FLAG_SIGNALLED, &place));
    const struct collected_thread *ended = &collector->threads.items[thread];
    map_remove(&tree->thread_of_id, message->header.thread);

    if (collector->processes.items[ended->process].live_threads)
        return NULL;

    struct tree_process *process = tree_process_of(tree, thread);
    if (ended->process == 0)
        tree->root_wait_status = (int)message->value;
    map_remove(&tree->process_of_pid, (uint64_t)process->pid);
    ARRAY_FREE(process->ranges);
    return NULL;
}

static struct error *note_refusal(struct tree *tree, const struct refusal_message *message)
{
    ARRAY_FOR(armed, tree->arming->armed) {
        const char *path = armed->probes && armed->mount >= 0 ? armed->probes->module->path : NULL;
        if (path && strcmp(path_file_name(path), path_file_name(message->path)) == 0)
            return recording_add_gap(tree->session->recording,
                                     "the command could not change %s, because a private copy "
                                     "lies over it. Build first, or use %s or %s",
                                     path, option_names(tree->session->options)->ptrace,
                                     option_names(tree->session->options)->in_place);
    }
    return NULL;
}

/* A child of vfork() runs in its parent's memory, where the breakpoints must stay. */
static struct error *note_unfollowed(struct tree *tree, uint32_t thread, pid_t child)
{
    pid_t creator = tree->session->collector.threads.items[thread].tid;
    if (syscall(SYS_kcmp, creator, child, KCMP_VM, 0, 0) > 0)
        TRY(ARRAY_PUSH(tree->unfollowed, (uint32_t)child));
    return recording_add_gap(
        tree->session->recording, "process %d forked children, which were not followed. Use %s",
        tree->session->options->pid, option_names(tree->session->options)->ptrace);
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
        return layout_exec(tree, thread);
    case MESSAGE_SIGNAL:
        place = locate(tree, thread, message);
        return collector_enter_signal(collector, thread, (int)message->value, &place);
    case MESSAGE_SIGNAL_RETURN:
        place = locate(tree, thread, message);
        return collector_return_from_signal(collector, thread, &place);
    case MESSAGE_PROGRAM:
    case MESSAGE_LOADER:
    case MESSAGE_MAP:
        return layout_map(tree, thread, (const void *)message);
    case MESSAGE_UNMAP:
        return layout_unmap(tree, thread, message->pointer, message->pointer + message->value);
    case MESSAGE_UNFOLLOWED:
        return note_unfollowed(tree, thread, message->pid);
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

struct error *tree_update(struct tree *tree)
{
    struct ring *ring = &tree->channel->events;
    for (unsigned long end = ring_end(ring); *ring->consumed < end;) {
        const struct message_header *header = ring_peek(ring, end);
        /* A message that has its place in the ring is about to be ready. */
        if (!header) {
            sched_yield();
            continue;
        }
        TRY(take_message(tree, header));
        ring_pop(ring);
    }
    return NULL;
}

struct error *tree_expect_exec(struct tree *tree, pid_t pid)
{
    TRY(tree_update(tree));
    uint32_t process = map_get(&tree->process_of_pid, (uint64_t)pid);
    if (process != NO_ID)
        tree->processes.items[process].is_restarting = true;
    return NULL;
}

struct error *tree_finish(struct tree *tree)
{
    struct recording *recording = tree->session->recording;
    TRY(tree_update(tree));

    ARRAY_FOR(process, tree->processes)
        TRY(layout_settle_escape(tree, process));
    uint64_t lost = tree->channel->state->lost_events;
    if (lost)
        TRY(recording_add_gap(recording,
                              "%" PRIu64 " events were lost because the buffer was full. Use a "
                              "larger %s",
                              lost, option_names(tree->session->options)->buffer_size));
    return NULL;
}
