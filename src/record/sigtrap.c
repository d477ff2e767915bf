/* Remembers the settings of SIGTRAP, and puts them back after a breakpoint. */
#include "record/sigtrap.h"

bool sigtrap_is_used(const struct process *process)
{
    return process->trap_action.handler != HANDLER_DEFAULT;
}

static bool is_ignored(const struct process *process)
{
    return process->trap_action.handler == HANDLER_IGNORE;
}

void sigtrap_adopt(struct thread *thread, const struct thread_status *status)
{
    thread->process->trap_action = (struct signal_action){
        .handler = status->ignored & signal_bit(SIGTRAP) ? HANDLER_IGNORE : HANDLER_DEFAULT};
    thread->process->is_trap_action_lost = false;
    thread->process->is_trap_action_unknown = status->caught & signal_bit(SIGTRAP);
    thread->mask = status->blocked;
}

void sigtrap_note_delivery(struct process *process)
{
    if (process->trap_action.flags & SA_RESETHAND)
        process->trap_action.handler = HANDLER_DEFAULT;
}

struct error *sigtrap_note_mask(struct thread *thread)
{
    TRY(tracee_get_mask(thread->tid, &thread->mask));
    thread->is_mask_exact = true;
    return NULL;
}

/* Has the thread set or get the action. Returns whether it could. */
static bool exchange_action(struct supervisor *supervisor, struct thread *thread, bool is_set,
                            bool ignores_seccomp)
{
    CLEANUP(remote_end) struct remote remote = {.ignores_seccomp = ignores_seccomp};
    int64_t result;
    return !error_discard(
        supervisor_begin_calls(supervisor, thread, &remote)
            ?: trap_action_exchange(&remote, &thread->process->trap_action, is_set, &result));
}

void sigtrap_learn_action(struct supervisor *supervisor, struct thread *thread)
{
    if (thread->process->is_trap_action_unknown)
        exchange_action(supervisor, thread, false, false);
    thread->process->is_trap_action_unknown = false;
}

void sigtrap_refresh(struct thread *thread)
{
    struct thread_status status;
    if (thread_space(thread)->has_breakpoints || thread->process->is_trap_action_lost ||
        error_discard(thread_status_read(thread->tid, &status)))
        return;
    bool was_caught = sigtrap_is_used(thread->process) && !is_ignored(thread->process);
    if (!was_caught || !(status.caught & signal_bit(SIGTRAP)))
        sigtrap_adopt(thread, &status);
}

/*
 * After system calls that were not watched, the rest of the mask tells: if it is as it was, so is
 * SIGTRAP; and whoever blocks the faults blocks all signals.
 */
static struct error *infer_mask(struct thread *thread)
{
    uint64_t mask = 0, trap = signal_bit(SIGTRAP), faults = signal_bit(SIGILL) | signal_bit(SIGBUS);
    TRY(tracee_get_mask(thread->tid, &mask));
    if ((mask | trap) != (thread->mask | trap))
        thread->mask = (mask & faults) == faults ? mask | trap : mask;
    thread->is_mask_exact = true;
    return NULL;
}

/* Where only hooks trap, the process's calls are not watched, and it may have set another action.
 */
static bool was_reset(const struct thread *thread)
{
    struct thread_status status;
    return thread_space(thread)->has_breakpoints ||
           (!error_discard(thread_status_read(thread->tid, &status)) &&
            !((status.caught | status.ignored) & signal_bit(SIGTRAP)));
}

struct error *sigtrap_repair(struct supervisor *supervisor, struct thread *thread)
{
    struct process *process = thread->process;
    if (!thread->is_mask_exact)
        TRY(infer_mask(thread));
    bool was_blocked = thread->mask & signal_bit(SIGTRAP);
    if (was_blocked)
        TRY(tracee_set_mask(thread->tid, thread->mask));
    if ((is_ignored(process) || (was_blocked && sigtrap_is_used(process))) &&
        !process->is_trap_action_lost && was_reset(thread))
        process->is_trap_action_lost = !exchange_action(supervisor, thread, true, false);
    return NULL;
}

void sigtrap_prepare_delivery(struct supervisor *supervisor, struct thread *thread, bool was_sent)
{
    struct process *process = thread->process;
    /* Another thread's breakpoint may have reset the action for a moment. */
    if (is_ignored(process)) {
        if (was_sent && (thread_space(thread)->has_breakpoints || process->is_trap_action_lost))
            thread->signal = 0;
    } else if (process->is_trap_action_lost) {
        /* Without its handler the process dies, so a seccomp filter can do no worse. */
        process->is_trap_action_lost = false;
        exchange_action(supervisor, thread, true, true);
    }
}
