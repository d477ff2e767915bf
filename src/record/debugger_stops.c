/* Keeps the bond between a debugger and a debuggee, and picks the stops that the first sees. */
#include "record/debugger.h"

#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "record/family.h"
#include "record/moving.h"
#include "record/signals.h"
#include "record/stops.h"

long debugger_ptrace_options(const struct thread *thread)
{
    return SUPERVISOR_PTRACE_OPTIONS |
           (thread->debuggee.options & (PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACESECCOMP));
}

/* The thread's id in the pid namespace of `viewer`, or 0. */
static pid_t id_for(pid_t viewer, pid_t tid)
{
    struct thread_status theirs = {0}, its = {0};
    if (error_discard(thread_status_read(viewer, &theirs) ?: thread_status_read(tid, &its)) ||
        its.depth < theirs.depth ||
        (theirs.depth > 1 && its.depth == theirs.depth &&
         !threads_share_namespace(viewer, tid, "pid")))
        return 0;
    return its.ids[theirs.depth - 1];
}

struct thread *debugger_find(const struct supervisor *supervisor, const struct process *debugger,
                             pid_t id)
{
    ARRAY_FOR(thread, supervisor->threads)
        if ((*thread)->debuggee.debugger == debugger && (*thread)->debuggee.id == id)
            return *thread;
    if (id_for(debugger->pid, debugger->pid) == debugger->pid)
        return family_find(supervisor, id);
    ARRAY_FOR(thread, supervisor->threads)
        if (id_for(debugger->pid, (*thread)->tid) == id)
            return *thread;
    return NULL;
}

/* We may have more rights than the debugger, and must not lend them. */
static bool may_debug(pid_t debugger, pid_t tid)
{
    struct thread_status theirs = {0}, its = {0};
    if (error_discard(thread_status_read(debugger, &theirs) ?: thread_status_read(tid, &its)) ||
        !threads_share_namespace(debugger, tid, "user"))
        return false;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/mem", tid);
    struct stat memory; /* it belongs to root if the process is undumpable */
    bool is_peer = stat(path, &memory) == 0 && memory.st_uid == theirs.users[0] &&
                   !(its.capabilities & ~theirs.capabilities);
    for (unsigned index = 0; index < CREDENTIAL_IDS; index++)
        is_peer &= its.users[index] == theirs.users[0] && its.groups[index] == theirs.groups[0];
    return is_peer || thread_status_can(&theirs, CAP_SYS_PTRACE);
}

static void form_bond(struct process *debugger, struct thread *thread)
{
    struct thread_status status;
    error_discard(thread_status_read(thread->tid, &status));
    thread->debuggee = (struct debuggee){
        .debugger = debugger,
        .id = id_for(debugger->pid, thread->tid),
        .is_child = status.parent == debugger->pid && thread->tid == thread->process->pid,
    };
    debugger->debuggee_count++;
}

bool debugger_attach(struct supervisor *supervisor, struct process *debugger, struct thread *thread,
                     bool is_asked_for)
{
    if (thread->debuggee.debugger || thread->process == debugger || thread->id == NO_ID ||
        (!is_asked_for && !may_debug(debugger->pid, thread->tid)))
        return false;
    form_bond(debugger, thread);
    /* Any of its threads may be in a wait already, which we must see end. */
    debugger->is_debugger = true;
    ARRAY_FOR(member, supervisor->threads)
        if ((*member)->process == debugger && !(*member)->is_held)
            stops_interrupt(*member);
    return true;
}

/* While we leave, each thread that is no longer needed must pause to be let go. */
static void wake_for_leaving(struct supervisor *supervisor, const struct process *process)
{
    ARRAY_FOR(thread, supervisor->threads)
        if (supervisor->is_leaving && (*thread)->process == process && !(*thread)->is_held)
            stops_interrupt(*thread);
}

void debugger_detach(struct supervisor *supervisor, struct thread *thread)
{
    struct process *debugger = thread->debuggee.debugger;
    thread->debuggee = (struct debuggee){0};
    if (thread->is_held)
        error_discard(tracee_request(PTRACE_SETOPTIONS, thread->tid, 0, SUPERVISOR_PTRACE_OPTIONS));
    if (--debugger->debuggee_count == 0)
        wake_for_leaving(supervisor, debugger);
}

struct error *debugger_resume(struct supervisor *supervisor, struct thread *thread, int request,
                              int signal)
{
    struct debuggee *debuggee = &thread->debuggee;
    bool is_at_signal = !stop_event(thread->status) && WSTOPSIG(thread->status) != SYSTEM_CALL_STOP;
    if (thread->is_group_stopped && request != PTRACE_LISTEN && request != PTRACE_DETACH) {
        debuggee->is_past_group_stop = true;
        thread->is_group_stopped = false;
    }
    debuggee->request = request;
    debuggee->status = 0;
    debuggee->is_unreported = false;
    if (signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
        debuggee->is_past_group_stop = false;
    error_discard(moving_hide(supervisor, thread));
    struct error *error =
        signal && is_at_signal ? signals_deliver(supervisor, thread, signal) : NULL;
    if (request == PTRACE_DETACH)
        debugger_detach(supervisor, thread);
    stops_resume(supervisor, thread);
    return error;
}

static void notify(struct supervisor *supervisor, const struct process *debugger)
{
    ARRAY_FOR(thread, supervisor->threads)
        if ((*thread)->process == debugger && (*thread)->is_waiting)
            stops_wake(supervisor, *thread);
    struct thread_status status;
    if (!error_discard(thread_status_read(debugger->pid, &status)) &&
        (status.caught | status.blocked) & signal_bit(SIGCHLD))
        kill(debugger->pid, SIGCHLD);
}

static void hold(struct supervisor *supervisor, struct thread *thread, int status)
{
    thread->is_held = thread->debuggee.is_unreported = true;
    thread->debuggee.status = status;
    thread->debuggee.wants_pause = false;
    error_discard(moving_show(supervisor, thread));
    notify(supervisor, thread->debuggee.debugger);
}

bool debugger_offer_signal(struct supervisor *supervisor, struct thread *thread)
{
    if (thread->debuggee.debugger)
        hold(supervisor, thread, thread->status);
    return thread->debuggee.debugger;
}

/* The status that the debugger gets for a stop other than a signal's, or 0 if it gets none. */
static int visible_status(const struct thread *thread)
{
    const struct debuggee *debuggee = &thread->debuggee;
    int status = thread->status, event = stop_event(status);
    if (event == PTRACE_EVENT_STOP && thread->is_group_stopped)
        return debuggee->is_seized ? status : W_STOPCODE(WSTOPSIG(status));
    if (event == PTRACE_EVENT_STOP)
        return !thread->is_trap_pending &&
                       (debuggee->wants_pause || debuggee->request == PTRACE_LISTEN)
                   ? status
                   : 0;
    if (event)
        return debuggee->options & 1L << event ? status : 0;
    if (WSTOPSIG(status) != SYSTEM_CALL_STOP || debuggee->request != PTRACE_SYSCALL)
        return 0;
    return debuggee->options & PTRACE_O_TRACESYSGOOD ? status : W_STOPCODE(SIGTRAP);
}

void debugger_offer_stop(struct supervisor *supervisor, struct thread *thread)
{
    struct debuggee *debuggee = &thread->debuggee;
    if (!debuggee->debugger || thread->is_held)
        return;
    int status = visible_status(thread);
    if (stop_event(thread->status) == PTRACE_EVENT_EXEC) {
        debuggee->event_id = debuggee->id;
        debuggee->id = id_for(debuggee->debugger->pid, thread->tid);
        if (!status && !debuggee->is_seized)
            tgkill(thread->tid, thread->tid, SIGTRAP);
    }
    if (status)
        hold(supervisor, thread, status);
}

void debugger_note_birth(struct thread *parent, struct thread *child)
{
    const struct debuggee *model = &parent->debuggee;
    bool shuns_tracers =
        parent->call.number == SYS_clone && parent->call.arguments[0] & CLONE_UNTRACED;
    if (!model->debugger || !(model->options & 1L << stop_event(parent->status)) || shuns_tracers)
        return;
    form_bond(model->debugger, child);
    child->debuggee.options = model->options;
    child->debuggee.is_seized = child->debuggee.wants_pause = model->is_seized;
    parent->debuggee.event_id = child->debuggee.id;
    if (!model->is_seized)
        tgkill(child->process->pid, child->tid, SIGSTOP);
}

/* Under the debugger alone, a set-id program would have gained nothing. */
void debugger_check_exec(struct supervisor *supervisor, struct thread *thread)
{
    if (thread->debuggee.debugger && supervisor->may_trace_all &&
        !may_debug(thread->debuggee.debugger->pid, thread->tid))
        debugger_detach(supervisor, thread);
}

struct error *debugger_note_death(struct supervisor *supervisor, struct thread *thread, int status)
{
    struct process *debugger = thread->debuggee.debugger;
    /* The kernel tells a parent by itself. */
    if (!debugger || thread->debuggee.is_child)
        return NULL;
    TRY(ARRAY_PUSH(debugger->debuggee_ends, (struct report){thread->debuggee.id, status}));
    notify(supervisor, debugger);
    return NULL;
}

void debugger_forget(struct supervisor *supervisor, struct thread *thread)
{
    struct process *process = thread->process;
    if (thread->debuggee.debugger)
        debugger_detach(supervisor, thread);
    for (uint32_t index = 0; process->users == 1 && process->debuggee_count; index++) {
        struct thread *orphan = supervisor->threads.items[index % supervisor->threads.count];
        if (orphan->debuggee.debugger != process)
            continue;
        if (orphan->debuggee.options & PTRACE_O_EXITKILL)
            kill(orphan->process->pid, SIGKILL);
        /* As the kernel does, let a signal through that the debugger has not taken. */
        int signal = orphan->debuggee.is_unreported ? WSTOPSIG(orphan->status) : 0;
        if (orphan->debuggee.status) {
            error_discard(debugger_resume(supervisor, orphan, PTRACE_DETACH, signal));
        } else {
            debugger_detach(supervisor, orphan);
            wake_for_leaving(supervisor, orphan->process);
        }
    }
}
