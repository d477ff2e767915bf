/* Keeps the table of threads, and tells the collector of their starts and ends. */
#include "record/ptrace/family.h"

#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "record/ptrace/breakpoints.h"
#include "record/ptrace/loader.h"
#include "record/ptrace/signals.h"
#include "record/ptrace/sigtrap.h"
#include "record/ptrace/space.h"
#include "record/ptrace/system_calls.h"

struct thread *family_find(const struct tracer *tracer, pid_t tid)
{
    uint32_t index = map_get(&tracer->thread_of_tid, (uint64_t)tid);
    return index == NO_ID ? NULL : tracer->threads.items[index];
}

static void free_thread(struct thread *thread)
{
    if (thread->process && --thread->process->users == 0) {
        space_drop(thread->process->space);
        free(thread->process);
    }
    free(thread);
}
DEFINE_AUTO(thread, free_thread)

void family_remove(struct tracer *tracer, struct thread *thread)
{
    uint32_t index = map_get(&tracer->thread_of_tid, (uint64_t)thread->tid);
    struct thread *last = tracer->threads.items[--tracer->threads.count];
    tracer->threads.items[index] = last;
    map_remove(&tracer->thread_of_tid, (uint64_t)thread->tid);
    /* The map has just shrunk, so it need not grow. */
    if (last != thread)
        error_discard(map_put(&tracer->thread_of_tid, (uint64_t)last->tid, index));
    free_thread(thread);
}

/* `flags` are those of clone(). `relative` is NULL for the first process. */
static struct error *give_process(struct thread *thread, const struct thread *relative,
                                  uint64_t flags)
{
    if (relative && flags & CLONE_THREAD) {
        thread->process = relative->process;
        thread->process->users++;
        return NULL;
    }
    TRY(ALLOCATE(thread->process, 1));
    struct process *process = thread->process;
    *process = (struct process){.users = 1, .pid = thread->tid};
    if (!relative)
        return space_new(NULL, &process->space);

    process->trap_action = relative->process->trap_action;
    process->is_trap_action_unknown = relative->process->is_trap_action_unknown;
    if (!(flags & CLONE_VM))
        return space_new(thread_space(relative), &process->space);
    process->space = thread_space(relative);
    process->space->users++;
    return NULL;
}

static struct error *add_thread(struct tracer *tracer, pid_t tid, const struct thread *relative,
                                uint64_t flags, uint32_t parent, struct thread **result)
{
    AUTO(thread) thread = NULL;
    TRY(ALLOCATE(thread, 1));
    thread->tid = tid;
    TRY(give_process(thread, relative, flags));
    TRY(ARRAY_RESERVE(tracer->threads, 1));
    TRY(map_put(&tracer->thread_of_tid, (uint64_t)tid, tracer->threads.count));
    /* From here on the thread is in the table, so that it is let go properly after an error. */
    *result = tracer->threads.items[tracer->threads.count++] = TAKE(thread);
    return collector_start_thread(&tracer->session->collector, tid, parent,
                                  relative && flags & CLONE_THREAD ? relative->id : NO_ID,
                                  &(*result)->id);
}

struct error *family_add(struct tracer *tracer, pid_t tid, const struct thread *sibling,
                         struct thread **thread)
{
    return add_thread(tracer, tid, sibling, CLONE_THREAD, NO_ID, thread);
}

/* Returns false if the thread is in no system call that creates another. */
static bool find_clone_flags(const struct thread *thread, const struct registers *registers,
                             uint64_t *flags)
{
    *flags = 0;
    switch (registers_call(registers)) {
    case SYS_clone3:
        error_discard(
            tracee_read(thread->tid, registers_argument(registers, 0), flags, sizeof(*flags)));
        return true;
    case SYS_clone:
        *flags = registers_argument(registers, 0);
        return true;
    case SYS_vfork:
        *flags = CLONE_VM;
        return true;
    default:
        return registers_call(registers) == SYS_fork;
    }
}

static struct error *adopt(struct tracer *tracer, const struct thread *parent, pid_t tid,
                           uint64_t flags)
{
    if (family_find(tracer, tid) || !waiter_owns(tid))
        return NULL;
    ARRAY_FOR(newborn, tracer->newborns) {
        if (newborn->tid == tid) {
            TRY(waiter_keep(&tracer->waiter, *newborn));
            *newborn = tracer->newborns.items[--tracer->newborns.count];
            break;
        }
    }
    struct thread *child;
    TRY(add_thread(tracer, tid, parent, flags, parent->id, &child));
    if (!(flags & CLONE_VM) && parent->process->users > 1)
        thread_space(child)->is_stale = loader_has_work(&tracer->session->modules);
    if (space_has_breakpoints(thread_space(child)))
        system_calls_watch(child, WATCH_AFTER_STOP);
    return NULL;
}

struct error *family_handle_birth(struct tracer *tracer, struct thread *parent)
{
    struct registers registers;
    unsigned long tid;
    uint64_t flags;
    TRY(tracee_get_registers(parent->tid, &registers));
    bool is_native = find_clone_flags(parent, &registers, &flags);
    TRY(tracee_get_message(parent->tid, &tid));
    if (tracee_is_dying(parent->tid))
        return NULL;
    if (!is_native && tgkill(parent->process->pid, (pid_t)tid, 0) == 0)
        flags = CLONE_THREAD;
    TRY(adopt(tracer, parent, (pid_t)tid, flags));
    /* What earlier children have covered, later ones need not trap on. */
    return breakpoints_catch_up(tracer, parent);
}

struct error *family_handle_death(struct tracer *tracer, struct thread *thread, int status)
{
    /* Only a thread that was ending by itself can be killed in its exit stop. */
    struct place place = thread->delivery.signal ? thread->delivery.place : (struct place){0};
    uint32_t id = thread->id;
    family_remove(tracer, thread);
    return collector_end_thread(&tracer->session->collector, id, status, false, &place);
}

struct error *family_find_executing(struct tracer *tracer, pid_t pid, struct thread **thread)
{
    unsigned long former;
    TRY(tracee_get_message(pid, &former));
    struct thread *leader = family_find(tracer, pid);
    *thread = family_find(tracer, (pid_t)former);
    if (!*thread || *thread == leader)
        return NULL;
    struct error *error = leader ? family_handle_death(tracer, leader, 0) : NULL;
    uint32_t index = map_get(&tracer->thread_of_tid, former);
    map_remove(&tracer->thread_of_tid, former);
    error_discard(map_put(&tracer->thread_of_tid, (uint64_t)pid, index));
    (*thread)->tid = tracer->session->collector.threads.items[(*thread)->id].tid = pid;
    return error;
}

static void warn_of_lost_privilege(const struct tracer *tracer, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    struct stat status;
    if (geteuid() != 0 && stat(path, &status) == 0 &&
        ((status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
         (status.st_mode & S_ISGID && status.st_gid != getegid())))
        observer_notice(tracer->session->options->observer,
                        "warning: process %d runs a set-id program, which gets no privilege "
                        "under ptrace",
                        pid);
}

struct error *family_handle_exec(struct tracer *tracer, struct thread *thread)
{
    struct space *space;
    TRY(space_new(NULL, &space));
    space_drop(thread->process->space);
    thread->process->space = space;
    *thread = (struct thread){.tid = thread->tid, .id = thread->id, .process = thread->process};
    if (tracer->has_executed)
        TRY(collector_mark(&tracer->session->collector, thread->id, EVENT_EXEC, NO_ID));
    tracer->has_executed = true;

    struct tracee_status status;
    TRY(tracee_get_status(thread->tid, &status));
    sigtrap_adopt(thread, &status);
    warn_of_lost_privilege(tracer, thread->tid);
    TRY(space_scan(tracer, thread));
    if (space->placements.count)
        system_calls_watch(thread, WATCH_AT_START);
    return NULL;
}

/* A thread that is killed in fork() does not tell of the child, which lives on. */
static struct error *adopt_orphan(struct tracer *tracer, const struct thread *thread)
{
    struct registers registers;
    uint64_t flags;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (!find_clone_flags(thread, &registers, &flags) || flags & CLONE_THREAD ||
        registers_result(&registers) <= 0)
        return NULL;
    return adopt(tracer, thread, (pid_t)registers_result(&registers), flags);
}

struct error *family_handle_exit(struct tracer *tracer, struct thread *thread)
{
    unsigned long message;
    struct place place;
    int signal;
    TRY(tracee_get_message(thread->tid, &message));
    TRY(adopt_orphan(tracer, thread));
    TRY(signals_find_end(tracer, thread, &place, &signal));
    int status = (int)message;
    /* A process that is killed may have been just about to report a library. */
    if (thread_is_alone(thread) && !WIFSIGNALED(status) && !tracer->is_leaving)
        TRY(space_audit(tracer, thread));
    uint32_t id = thread->id;
    family_remove(tracer, thread);
    return collector_end_thread(&tracer->session->collector, id, status,
                                WIFSIGNALED(status) && WTERMSIG(status) == signal, &place);
}
