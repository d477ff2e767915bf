/* Reads a stopped thread's system call from its registers, and hands it to its replay. */
#include "record/follower.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "process/mappings.h"

static struct followed_thread *find(const struct follower *follower, pid_t tid)
{
    ARRAY_FOR(thread, follower->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

static void forget(struct follower *follower, pid_t tid)
{
    struct followed_thread *thread = find(follower, tid);
    if (thread)
        *thread = follower->threads.items[--follower->threads.count];
}

static struct error *put(struct follower *follower, struct followed_thread thread)
{
    forget(follower, thread.tid);
    return ARRAY_PUSH(follower->threads, thread);
}

/* A thread that was killed meanwhile reports that by itself. */
static struct error *unless_killed(struct error *error)
{
    if (!error || error->number != ESRCH)
        return error;
    error_free(error);
    return NULL;
}

struct error *follower_start(struct follower *follower, pid_t tid, struct journal *journal)
{
    return put(follower, (struct followed_thread){tid, .replay = replay_start(journal)});
}

static struct error *hand_back(const struct follower *follower, struct followed_thread *thread)
{
    struct report report = {thread->tid, thread->early_status};
    thread->early_status = 0;
    return report.status ? waiter_keep(follower->waiter, report) : NULL;
}

static struct error *note_birth(struct follower *follower, struct followed_thread *parent,
                                pid_t tid)
{
    struct followed_thread child = {tid, .replay = replay_of_child(&parent->replay)};
    if (find(follower, tid))
        TRY(hand_back(follower, find(follower, tid)));
    return waiter_owns(tid) ? put(follower, child) : NULL;
}

/* A parent that is killed never tells of its child, which then goes on without a replay. */
static struct error *note_death(struct follower *follower, pid_t tid)
{
    forget(follower, tid);
    ARRAY_FOR(thread, follower->threads)
        TRY(hand_back(follower, thread));
    return NULL;
}

static bool has_living_parent(const struct follower *follower, pid_t tid)
{
    struct thread_status status;
    return !error_discard(thread_status_read(tid, &status)) &&
           find(follower, status.process == tid ? status.parent : status.process);
}

struct error *follower_note_report(struct follower *follower, struct report report, bool *is_early)
{
    *is_early = false;
    if (!WIFSTOPPED(report.status))
        return note_death(follower, report.tid);
    if (!find(follower, report.tid)) {
        *is_early = has_living_parent(follower, report.tid);
        return put(follower, (struct followed_thread){
                                 report.tid, .early_status = *is_early ? report.status : 0});
    }
    int event = stop_event(report.status);
    unsigned long other;
    if (event < PTRACE_EVENT_FORK || event > PTRACE_EVENT_EXEC ||
        error_discard(tracee_get_message(report.tid, &other)))
        return NULL;
    struct followed_thread *thread = find(follower, report.tid);
    if (event != PTRACE_EVENT_EXEC)
        return note_birth(follower, thread, (pid_t)other);
    struct replay replay = (find(follower, (pid_t)other) ?: thread)->replay;
    forget(follower, (pid_t)other);
    return put(follower, (struct followed_thread){report.tid, replay, .has_new_program = true});
}

static struct error *read_call(pid_t tid, struct registers *registers,
                               uint64_t arguments[CALL_ARGUMENTS])
{
    TRY(tracee_get_registers(tid, registers));
    for (unsigned index = 0; index < CALL_ARGUMENTS; index++)
        arguments[index] = registers_argument(registers, index);
    return NULL;
}

static struct error *enter(struct followed_thread *thread, bool is_in_kernel)
{
    struct registers registers;
    uint64_t arguments[CALL_ARGUMENTS];
    TRY(read_call(thread->tid, &registers, arguments));
    long number = is_in_kernel ? registers_call(&registers) : registers_next_call(&registers);
    thread->call = number;
    thread->first_argument = arguments[0];
    return registers_are_native(&registers) && thread->replay.lag
               ? replay_enter_call(&thread->replay, (struct memory){-1, thread->tid}, number,
                                   arguments)
               : NULL;
}

static bool needs_entries(const struct followed_thread *thread)
{
    return thread && (thread->replay.lag || KERNEL_FORGETS_CALLS);
}

struct error *follower_enter_call(struct follower *follower, pid_t tid)
{
    struct followed_thread *thread = find(follower, tid);
    return needs_entries(thread) ? unless_killed(enter(thread, true)) : NULL;
}

struct error *follower_before_step(struct follower *follower, pid_t tid, uint64_t pointer)
{
    struct followed_thread *thread = find(follower, tid);
    char code[SYSTEM_CALL_SIZE];
    if (!needs_entries(thread) ||
        error_discard(memory_read((struct memory){-1, tid}, pointer, code, sizeof(code))) ||
        memcmp(code, SYSTEM_CALL_BYTES, sizeof(code)) != 0)
        return NULL;
    return unless_killed(enter(thread, false));
}

static struct error *start_program(const struct follower *follower, struct followed_thread *thread)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    CLEANUP(remote_end)
    struct remote remote = {{-1, thread->tid}, follower->waiter, .process = thread->tid};
    thread->has_new_program = false;
    error_discard(mappings_read(thread->tid, &mappings));
    ARRAY_FOR(mapping, mappings.list)
        if (strcmp(mapping->path, "[vdso]") == 0)
            remote.vdso = mapping->start;
    error_discard(remote_begin(&remote, follower->ptrace_options));
    return replay_exec(&thread->replay, &remote);
}

static struct error *leave(struct followed_thread *thread, bool has_returned)
{
    struct registers registers;
    uint64_t arguments[CALL_ARGUMENTS];
    TRY(read_call(thread->tid, &registers, arguments));
    arguments[0] = KERNEL_FORGETS_CALLS ? thread->first_argument : arguments[0];
    has_returned &= registers_are_native(&registers);
    return replay_leave_call(&thread->replay, (struct memory){-1, thread->tid},
                             KERNEL_FORGETS_CALLS ? thread->call : registers_call(&registers),
                             arguments, has_returned ? registers_result(&registers) : -EINTR);
}

long follower_last_call(const struct follower *follower, pid_t tid, uint64_t *first_argument)
{
    const struct followed_thread *thread = find(follower, tid);
    struct registers registers;
    if (!thread || error_discard(tracee_get_registers(tid, &registers)))
        return -1;
    *first_argument =
        KERNEL_FORGETS_CALLS ? thread->first_argument : registers_argument(&registers, 0);
    return KERNEL_FORGETS_CALLS ? thread->call : registers_call(&registers);
}

struct error *follower_leave_call(struct follower *follower, pid_t tid, bool has_returned)
{
    struct followed_thread *thread = find(follower, tid);
    if (!thread || !thread->replay.journal || (!has_returned && !thread->replay.own_pointer))
        return NULL;
    return unless_killed(thread->has_new_program ? start_program(follower, thread)
                                                 : leave(thread, has_returned));
}
