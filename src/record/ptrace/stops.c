/* Hands each kind of stop to the file that knows it. */
#include "record/ptrace/stops.h"

#include <errno.h>
#include <sys/wait.h>

#include "record/ptrace/annex.h"
#include "record/ptrace/breakpoints.h"
#include "record/ptrace/family.h"
#include "record/ptrace/signals.h"
#include "record/ptrace/sigtrap.h"
#include "record/ptrace/space.h"
#include "record/ptrace/system_calls.h"
#include "record/ptrace/traps.h"

void stops_interrupt(struct thread *thread)
{
    thread->is_disturbed = true;
    error_discard(tracee_request(PTRACE_INTERRUPT, thread->tid, 0, 0));
}

/* Sets `may_detach` once nothing of ours is left that the thread could run into. */
static struct error *prepare_to_detach(struct tracer *tracer, struct thread *thread,
                                       bool *may_detach)
{
    struct space *space = thread_space(thread);
    struct registers registers;
    bool has_fired;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (annex_leave(space, &registers, &has_fired))
        TRY(tracee_set_registers(thread->tid, &registers));
    if (space->annexes.count && thread_is_alone(thread))
        return annex_unmap_all(tracer, thread);
    *may_detach = true;
    return NULL;
}

/* A birth, a group stop or its end, or a stop that we asked for. */
static struct error *handle_pause(struct tracer *tracer, struct thread *thread, int signal,
                                  bool *may_detach)
{
    thread->is_group_stopped = signal != SIGTRAP;
    bool is_delivering = thread->delivery.signal;
    TRY(signals_finish_delivery(tracer, thread));
    if (thread->is_disturbed && !thread->is_group_stopped)
        TRY(system_calls_hide_stop(thread, true));
    thread->is_disturbed = false;
    if (!is_delivering && tracee_has_pending_trap(thread->tid)) {
        /* It stops for the trap before it runs anything, and is paused again from there. */
        thread->is_trap_pending = true;
        thread->is_group_stopped = false;
        return NULL;
    }
    TRY(sigtrap_note_mask(thread));
    if (tracer->is_leaving)
        return prepare_to_detach(tracer, thread, may_detach);
    const struct space *space = thread_space(thread);
    if (tracer->has_executed && (!space->is_known || space->is_stale)) {
        TRY(sigtrap_learn_action(tracer, thread));
        TRY(space_scan(tracer, thread));
    }
    return breakpoints_catch_up(tracer, thread);
}

static struct error *handle_signal(struct tracer *tracer, struct thread *thread, int signal)
{
    thread->wants_stop = thread->is_trap_pending;
    thread->is_trap_pending = false;
    bool is_targets = true;
    if (signal == SIGTRAP)
        TRY(traps_handle_stop(tracer, thread, &is_targets));
    return is_targets ? signals_deliver(thread, signal) : NULL;
}

static struct error *handle_stop(struct tracer *tracer, struct thread *thread, int status,
                                 bool *may_detach)
{
    if (stop_event(status) == PTRACE_EVENT_EXEC)
        return family_handle_exec(tracer, thread);
    if (tracer->is_leaving || thread_space(thread)->is_closed)
        TRY(breakpoints_clear(tracer, thread));
    if (stop_event(status) == PTRACE_EVENT_STOP)
        return handle_pause(tracer, thread, WSTOPSIG(status), may_detach);
    if (stop_event(status))
        return family_handle_birth(tracer, thread);
    if (WSTOPSIG(status) == SYSTEM_CALL_STOP)
        return system_calls_handle_stop(tracer, thread);
    return handle_signal(tracer, thread, WSTOPSIG(status));
}

/* `must_pause` asks for another stop even if nothing else does. */
static void resume(const struct tracer *tracer, struct thread *thread, bool must_pause)
{
    bool pauses = (thread->wants_stop || must_pause) && !thread->is_trap_pending;
    bool is_watched = system_calls_are_watched(tracer, thread);
    int request = thread->is_group_stopped && !pauses ? PTRACE_LISTEN
                  : is_watched                        ? PTRACE_SYSCALL
                                                      : PTRACE_CONT;
    thread->is_mask_exact &= is_watched;
    if (pauses)
        error_discard(tracee_request(PTRACE_INTERRUPT, thread->tid, 0, 0));
    error_discard(tracee_request(request, thread->tid, 0, (uintptr_t)thread->signal));
    thread->signal = 0;
    thread->wants_stop = thread->is_group_stopped = false;
}

/* Whether a thread's sudden death explains the error, and not our output or memory. */
static bool is_about_thread(const struct error *error)
{
    return error->code == ERROR_NOT_FOUND || error->number == ESRCH || error->number == ENOENT ||
           error->number == EIO || error->number == EACCES;
}

static struct error *unless_about_thread(struct error *error)
{
    if (!error || !is_about_thread(error))
        return error;
    error_free(error);
    return NULL;
}

static struct error *serve_thread(struct tracer *tracer, struct thread *thread, int status)
{
    bool may_detach = false;
    struct error *error = handle_stop(tracer, thread, status, &may_detach);
    /* If it was killed meanwhile, resuming it would skip its exit stop. */
    if (tracee_is_dying(thread->tid))
        return unless_about_thread(error);
    if (may_detach && !error_discard(tracee_request(PTRACE_DETACH, thread->tid, 0, 0)))
        family_remove(tracer, thread);
    else
        resume(tracer, thread, tracer->is_leaving || thread->is_disturbed);
    return error;
}

static void forget_newborn(struct tracer *tracer, pid_t tid)
{
    ARRAY_FOR(newborn, tracer->newborns)
        if (newborn->tid == tid)
            *newborn = tracer->newborns.items[--tracer->newborns.count];
}

static struct error *handle_end(struct tracer *tracer, struct report report)
{
    struct thread *thread = family_find(tracer, report.tid);
    forget_newborn(tracer, report.tid);
    if (WIFSTOPPED(report.status)) {
        struct error *error = thread ? family_handle_exit(tracer, thread) : NULL;
        error_discard(tracee_request(PTRACE_CONT, report.tid, 0, 0));
        return unless_about_thread(error);
    }
    if (report.tid == tracer->session->command_pid) {
        session_end_command(tracer->session, report.status);
        /* The session's next time limit has changed. */
        waiter_ring(&tracer->waiter);
    }
    return thread ? family_handle_death(tracer, thread, report.status) : NULL;
}

struct error *stops_handle(struct tracer *tracer, struct report report)
{
    if (!WIFSTOPPED(report.status) || stop_event(report.status) == PTRACE_EVENT_EXIT)
        return handle_end(tracer, report);
    struct thread *thread = NULL;
    struct error *error = NULL;
    if (stop_event(report.status) == PTRACE_EVENT_EXEC)
        error = unless_about_thread(family_find_executing(tracer, report.tid, &thread));
    else if (!(thread = family_find(tracer, report.tid)))
        return ARRAY_PUSH(tracer->newborns, report);
    struct error *later = thread ? serve_thread(tracer, thread, report.status) : NULL;
    if (!error)
        return later;
    error_free(later);
    return error;
}
