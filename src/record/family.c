/* Keeps the table of threads, and tells the collector of their starts and ends. */
#include "record/family.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "record/debugger.h"
#include "record/detour/detours.h"
#include "record/last_call.h"
#include "record/moving.h"
#include "record/scan.h"
#include "record/signals.h"
#include "record/sigtrap.h"
#include "record/sites.h"
#include "record/space.h"
#include "record/system_calls.h"

struct thread *family_find(const struct supervisor *supervisor, pid_t tid)
{
    uint32_t index = map_get(&supervisor->thread_of_tid, (uint64_t)tid);
    return index == NO_ID ? NULL : supervisor->threads.items[index];
}

static void free_thread(struct thread *thread)
{
    if (thread->process && --thread->process->users == 0) {
        space_drop(thread->process->space);
        free(thread->process->debuggee_ends.items);
        free(thread->process);
    }
    free(thread);
}
DEFINE_AUTO(thread, free_thread)

void family_remove(struct supervisor *supervisor, struct thread *thread)
{
    debugger_forget(supervisor, thread);
    detours_release(thread);
    uint32_t index = map_get(&supervisor->thread_of_tid, (uint64_t)thread->tid);
    struct thread *last = supervisor->threads.items[--supervisor->threads.count];
    supervisor->threads.items[index] = last;
    map_remove(&supervisor->thread_of_tid, (uint64_t)thread->tid);
    /* The map has just shrunk, so it need not grow. */
    if (last != thread)
        error_discard(map_put(&supervisor->thread_of_tid, (uint64_t)last->tid, index));
    free_thread(thread);
}

void family_rename(struct supervisor *supervisor, struct thread *thread, pid_t tid)
{
    uint32_t index = map_get(&supervisor->thread_of_tid, (uint64_t)thread->tid);
    map_remove(&supervisor->thread_of_tid, (uint64_t)thread->tid);
    error_discard(map_put(&supervisor->thread_of_tid, (uint64_t)tid, index));
    thread->tid = supervisor->session->collector.threads.items[thread->id].tid = tid;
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
    process->is_trap_action_lost = relative->process->is_trap_action_lost;
    if (!(flags & CLONE_VM))
        return space_new(thread_space(relative), &process->space);
    process->space = thread_space(relative);
    process->space->users++;
    return NULL;
}

static struct error *add_thread(struct supervisor *supervisor, pid_t tid,
                                const struct thread *relative, uint64_t flags, uint32_t parent,
                                struct thread **result)
{
    AUTO(thread) thread = NULL;
    TRY(ALLOCATE(thread, 1));
    thread->tid = tid;
    thread->id = NO_ID;
    thread->mask = relative ? relative->mask : 0;
    TRY(give_process(thread, relative, flags));
    TRY(ARRAY_RESERVE(supervisor->threads, 1));
    TRY(map_put(&supervisor->thread_of_tid, (uint64_t)tid, supervisor->threads.count));
    /* From here on the thread is in the table, so that it is let go properly after an error. */
    *result = supervisor->threads.items[supervisor->threads.count++] = TAKE(thread);
    return collector_start_thread(&supervisor->session->collector, tid, parent,
                                  relative && flags & CLONE_THREAD ? relative->id : NO_ID,
                                  &(*result)->id);
}

struct error *family_add(struct supervisor *supervisor, pid_t tid, const struct thread *sibling,
                         struct thread **thread)
{
    return add_thread(supervisor, tid, sibling, CLONE_THREAD, NO_ID, thread);
}

/* Returns false if the thread is in no system call that creates another. */
static bool find_clone_flags(const struct thread *thread, const struct registers *registers,
                             uint64_t *flags)
{
    *flags = 0;
    switch (registers_call(registers)) {
    case SYS_clone3:
        error_discard(memory_read(thread_memory(thread), registers_argument(registers, 0), flags,
                                  sizeof(*flags)));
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

static struct error *adopt(struct supervisor *supervisor, struct thread *parent, pid_t tid,
                           uint64_t flags)
{
    if (family_find(supervisor, tid) || !waiter_owns(tid))
        return NULL;
    ARRAY_FOR(newborn, supervisor->newborns) {
        if (newborn->tid == tid) {
            TRY(waiter_keep(&supervisor->waiter, *newborn));
            *newborn = supervisor->newborns.items[--supervisor->newborns.count];
            break;
        }
    }
    struct thread *child;
    TRY(add_thread(supervisor, tid, parent, flags, parent->id, &child));
    child->replay = replay_of_child(&parent->replay);
    last_call_inherit(child, parent);
    struct space *space = thread_space(child);
    if (!(flags & CLONE_VM) && parent->process->users > 1)
        space->is_stale = supervisor->session->selection.wants_libraries;
    if (space->has_breakpoints && !space->is_cleared)
        system_calls_watch(child, WATCH_AFTER_BREAKPOINT);
    /* A static program may reach ptrace() through a generic call, as Go does before an exec. */
    if (space->is_static && !(flags & CLONE_THREAD))
        system_calls_watch(child, WATCH_AT_START);
    /* Handlers are set before threads are started, and threads often block every signal. */
    if (flags & CLONE_THREAD && parent->process->users == 2)
        sigtrap_refresh(parent);
    moving_note_birth(parent, child);
    debugger_note_birth(parent, child);
    return NULL;
}

struct error *family_handle_birth(struct supervisor *supervisor, struct thread *parent)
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
    TRY(adopt(supervisor, parent, (pid_t)tid, flags));
    /* What earlier children have covered, later ones need not trap on. Some pages are private. */
    return thread_space(parent)->has_breakpoints || !(flags & CLONE_THREAD) ? sites_catch_up(parent)
                                                                            : NULL;
}

struct error *family_handle_death(struct supervisor *supervisor, struct thread *thread, int status)
{
    /* Only a thread that was ending by itself can be killed in its exit stop. */
    struct place place = thread->delivery.signal ? thread->delivery.place : (struct place){0};
    uint32_t id = thread->id;
    family_remove(supervisor, thread);
    return id == NO_ID
               ? NULL
               : collector_end_thread(&supervisor->session->collector, id, status, false, &place);
}

/* A thread that is killed in fork() does not tell of the child, which lives on. */
static struct error *adopt_orphan(struct supervisor *supervisor, struct thread *thread)
{
    struct registers registers;
    uint64_t flags;
    TRY(tracee_get_registers(thread->tid, &registers));
    last_call_recall(thread, &registers);
    if (!find_clone_flags(thread, &registers, &flags) || flags & CLONE_THREAD ||
        !registers_have_returned(&registers) || registers_result(&registers) <= 0)
        return NULL;
    return adopt(supervisor, thread, (pid_t)registers_result(&registers), flags);
}

struct error *family_handle_exit(struct supervisor *supervisor, struct thread *thread)
{
    unsigned long message;
    struct place place;
    int signal;
    TRY(tracee_get_message(thread->tid, &message));
    TRY(adopt_orphan(supervisor, thread));
    TRY(signals_find_end(supervisor, thread, &place, &signal));
    int status = (int)message;
    if (supervisor->on_crash && WIFSIGNALED(status) && WTERMSIG(status) == signal)
        supervisor->on_crash(supervisor->context, thread);
    if (thread_is_alone(thread))
        TRY(scan_at_end(supervisor, thread, WIFSIGNALED(status)));
    uint32_t id = thread->id;
    thread->id = NO_ID;
    return collector_end_thread(&supervisor->session->collector, id, status,
                                WIFSIGNALED(status) && WTERMSIG(status) == signal, &place);
}
