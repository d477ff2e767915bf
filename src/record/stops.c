/* Hands each kind of stop to the file that knows it. */
#include "record/stops.h"

#include <errno.h>
#include <sys/wait.h>

#include "record/arming.h"
#include "record/copied_jumps.h"
#include "record/debugger.h"
#include "record/detour/detours.h"
#include "record/exec.h"
#include "record/family.h"
#include "record/last_call.h"
#include "record/moving.h"
#include "record/restart.h"
#include "record/scan.h"
#include "record/signals.h"
#include "record/sigtrap.h"
#include "record/sites.h"
#include "record/system_calls.h"
#include "record/traps.h"

void stops_interrupt(struct thread *thread)
{
    thread->is_disturbed = thread->id != NO_ID;
    last_call_look(thread);
    if (thread->is_disturbed)
        error_discard(tracee_request(PTRACE_INTERRUPT, thread->tid, 0, 0));
}

void stops_wake(struct supervisor *supervisor, struct thread *thread)
{
    thread->wake_time = 0;
    stops_interrupt(thread);
    if (thread->is_held)
        stops_resume(supervisor, thread);
}

bool stops_is_needed(const struct thread *thread)
{
    return thread->debuggee.debugger || thread->process->debuggee_count ||
           thread->process->debuggee_ends.count || thread->restart.pending;
}

static struct error *look_around(struct supervisor *supervisor, struct thread *thread)
{
    const struct space *space = thread_space(thread);
    if (supervisor->launch)
        return NULL;
    if (supervisor->joining == thread->process) {
        thread->is_held = true;
        return NULL;
    }
    if (!space->is_known || space->is_stale)
        TRY(scan_space(supervisor, thread, -1));
    sigtrap_learn_action(supervisor, thread);
    TRY(moving_welcome(supervisor, thread));
    return space->has_breakpoints || thread->must_disarm ? sites_catch_up(thread) : NULL;
}

/* A birth, a group stop or its end, or a stop that we asked for. */
static struct error *handle_pause(struct supervisor *supervisor, struct thread *thread, int signal)
{
    thread->is_group_stopped = signal != SIGTRAP && !thread->debuggee.is_past_group_stop;
    if (thread->process->pid == supervisor->session->command_pid)
        supervisor->session->is_command_stopped = thread->is_group_stopped;
    thread->is_disturbed = false;
    bool is_delivering = thread->delivery.signal, is_in_handler;
    TRY(signals_finish_delivery(supervisor, thread, &is_in_handler));
    TRY(is_in_handler              ? restart_end_call(thread, 0)
        : thread->is_group_stopped ? restart_accept_interruption(thread)
                                   : restart_resume_call(supervisor, thread));
    if (!is_delivering && tracee_has_pending_trap(thread->tid)) {
        /* It stops for the trap before it runs anything, and is paused again from there. */
        thread->is_trap_pending = true;
        thread->is_group_stopped = false;
        return NULL;
    }
    thread->can_call = true;
    TRY(sigtrap_note_mask(thread));
    if (!supervisor->is_leaving)
        return look_around(supervisor, thread);
    error_discard(moving_welcome(supervisor, thread));
    error_discard(scan_space(supervisor, thread, -1));
    error_discard(arming_withdraw(supervisor, thread));
    thread->must_detach = !thread->wants_pause && !stops_is_needed(thread);
    return NULL;
}

static bool is_at_rendezvous(const struct supervisor *supervisor, const struct thread *thread)
{
    struct registers registers;
    return supervisor->rendezvous.pointer &&
           thread->process->pid == supervisor->session->command_pid &&
           !error_discard(tracee_get_registers(thread->tid, &registers)) &&
           registers_pointer(&registers) == supervisor->rendezvous.pointer;
}

/* A BPF program stopped the thread only so that we would empty its buffer, as we have by now. */
static bool is_held_back(const struct thread *thread)
{
    siginfo_t information;
    return !error_discard(tracee_get_signal(thread->tid, &information)) &&
           signal_is_from_bpf(&information);
}

/*
 * A thread that is stepped, by its trap flag or its debugger, would trap in our instructions.
 * `is_due` is cleared if the signal is one of those, or if it was queued again.
 */
static struct error *end_detours_first(struct supervisor *supervisor, struct thread *thread,
                                       int signal, bool *is_due)
{
    struct space *space = thread_space(thread);
    siginfo_t information;
    struct registers registers;
    if (!thread->detours.is_inside || signal != SIGTRAP)
        return NULL;
    TRY(tracee_get_signal(thread->tid, &information));
    if (information.si_code != TRAP_TRACE)
        return NULL;
    TRY(tracee_get_registers(thread->tid, &registers));
    *is_due = detours_is_between(space, registers_pointer(&registers));
    space->detours.obstacle = space->detours.obstacle ?: "the program is stepped";
    thread->signal = *is_due ? signal : 0;
    TRY(arming_replace_detours(supervisor, thread));
    *is_due &= thread->signal == signal;
    thread->signal = 0;
    return NULL;
}

static struct error *handle_signal(struct supervisor *supervisor, struct thread *thread, int signal)
{
    thread->wants_pause = thread->is_trap_pending;
    thread->is_trap_pending = false;
    thread->can_call = true;
    TRY(restart_cancel_transfer(thread));
    TRY(restart_cancel_wait(thread));
    bool is_targets = signal != SIGSTOP || !is_held_back(thread);
    if (signal == SIGTRAP)
        TRY(traps_handle_stop(supervisor, thread, &is_targets));
    if (signal == FAULTING_SIGNAL && is_at_rendezvous(supervisor, thread)) {
        supervisor->rendezvous = (struct rendezvous){.thread = thread};
        thread->is_held = true;
        return NULL;
    }
    if (is_targets && (signal == SIGSEGV || signal == SIGTRAP))
        TRY(copied_jumps_explain(supervisor, thread, &is_targets));
    if (is_targets)
        TRY(end_detours_first(supervisor, thread, signal, &is_targets));
    return is_targets && !debugger_offer_signal(supervisor, thread)
               ? signals_deliver(supervisor, thread, signal)
               : NULL;
}

static struct error *handle_stop(struct supervisor *supervisor, struct thread *thread)
{
    int event = stop_event(thread->status), signal = WSTOPSIG(thread->status);
    switch (event) {
    case 0:
        return signal == SYSTEM_CALL_STOP ? system_calls_handle_stop(supervisor, thread)
                                          : handle_signal(supervisor, thread, signal);
    case PTRACE_EVENT_STOP:
        return handle_pause(supervisor, thread, signal);
    case PTRACE_EVENT_EXEC:
        detours_release(thread);
        return exec_begin(supervisor, thread);
    case PTRACE_EVENT_EXIT:
        return thread->id == NO_ID ? NULL : family_handle_exit(supervisor, thread);
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        return family_handle_birth(supervisor, thread);
    default:
        return NULL;
    }
}

static void detach(struct supervisor *supervisor, struct thread *thread)
{
    struct session *session = supervisor->session;
    if (thread->tid == session->command_pid)
        session_end_command(session, NULL);
    if (!supervisor->is_leaving)
        error_discard(collector_lose_thread(&session->collector, thread->id));
    family_remove(supervisor, thread);
}

static int choose_request(const struct supervisor *supervisor, const struct thread *thread,
                          bool pauses)
{
    int wish = thread->debuggee.debugger ? thread->debuggee.request : 0;
    if (thread->is_group_stopped && !pauses)
        return PTRACE_LISTEN;
    if (wish == PTRACE_SINGLESTEP && !thread->call.is_open)
        return wish;
    return wish == PTRACE_SYSCALL || system_calls_are_watched(supervisor, thread) ? PTRACE_SYSCALL
                                                                                  : PTRACE_CONT;
}

void stops_resume(struct supervisor *supervisor, struct thread *thread)
{
    const struct space *space = thread_space(thread);
    bool has_ended = thread->id == NO_ID;
    error_discard(moving_hide(supervisor, thread));
    if (space->is_closed && space->has_private_copies && thread->can_call)
        error_discard(arming_withdraw(supervisor, thread));
    error_discard(moving_realign(supervisor, thread));
    if (thread->must_detach && !error_discard(tracee_request(PTRACE_DETACH, thread->tid, 0, 0))) {
        detach(supervisor, thread);
        return;
    }
    bool pauses = (thread->wants_pause || thread->is_disturbed ||
                   (supervisor->is_leaving && !stops_is_needed(thread))) &&
                  !thread->is_trap_pending && !has_ended;
    int request = choose_request(supervisor, thread, pauses);
    thread->is_mask_exact &= request == PTRACE_SYSCALL;
    if (pauses)
        error_discard(tracee_request(PTRACE_INTERRUPT, thread->tid, 0, 0));
    error_discard(tracee_request(request, thread->tid, 0, (uintptr_t)thread->signal));
    thread->signal = 0;
    thread->is_held = thread->can_call = thread->wants_pause = thread->is_group_stopped = false;
    thread->is_disturbed &= !has_ended;
    /* Only a debugger needs to hear of its death. */
    if (has_ended && !thread->debuggee.debugger)
        family_remove(supervisor, thread);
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

static struct error *serve_thread(struct supervisor *supervisor, struct thread *thread, int status)
{
    bool is_ending = stop_event(status) == PTRACE_EVENT_EXIT;
    thread->status = status;
    thread->is_held = thread->can_call = false;
    thread->debuggee.status = 0;
    thread->debuggee.is_unreported = false;
    struct error *error = handle_stop(supervisor, thread);
    /* A signal that is on its way, to the thread or to its debugger, would not survive a call. */
    if (!error && thread->can_call && !thread->delivery.signal && !thread->debuggee.status)
        error = arming_replace_detours(supervisor, thread)
                    ?: arming_replace_uprobes(supervisor, thread);
    /* If it was killed meanwhile, resuming it would skip its exit stop. */
    if (!is_ending && tracee_is_dying(thread->tid))
        return unless_about_thread(error);
    debugger_offer_stop(supervisor, thread);
    if (!thread->is_held)
        stops_resume(supervisor, thread);
    return is_ending ? unless_about_thread(error) : error;
}

static void forget_newborn(struct supervisor *supervisor, pid_t tid)
{
    ARRAY_FOR(newborn, supervisor->newborns)
        if (newborn->tid == tid)
            *newborn = supervisor->newborns.items[--supervisor->newborns.count];
}

static struct error *handle_death(struct supervisor *supervisor, struct report report)
{
    struct thread *thread = family_find(supervisor, report.tid);
    struct error *error = thread ? debugger_note_death(supervisor, thread, report.status) : NULL;
    if (thread)
        error = error_first(error, family_handle_death(supervisor, thread, report.status));
    if (report.tid != supervisor->session->command_pid)
        return error;
    session_end_command(supervisor->session, &report.status);
    return supervisor->launch ? error_first(error, launch_confirm(TAKE(supervisor->launch)))
                              : error;
}

struct error *stops_handle(struct supervisor *supervisor, struct report report)
{
    int event = WIFSTOPPED(report.status) ? stop_event(report.status) : 0;
    if (!WIFSTOPPED(report.status) || event == PTRACE_EVENT_EXIT)
        forget_newborn(supervisor, report.tid);
    if (!WIFSTOPPED(report.status))
        return handle_death(supervisor, report);

    struct thread *thread = NULL;
    struct error *error = NULL;
    if (event == PTRACE_EVENT_EXEC)
        error = unless_about_thread(exec_find_thread(supervisor, report.tid, &thread));
    else
        thread = family_find(supervisor, report.tid);
    if (thread)
        return error_first(error, serve_thread(supervisor, thread, report.status));
    if (event == PTRACE_EVENT_EXIT)
        error_discard(tracee_request(PTRACE_CONT, report.tid, 0, 0));
    return event == PTRACE_EVENT_STOP ? ARRAY_PUSH(supervisor->newborns, report) : error;
}
