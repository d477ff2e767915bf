/* Remembers the settings of SIGTRAP, and puts them back after a breakpoint. */
#include "record/ptrace/sigtrap.h"

#include <sys/syscall.h>

#include "record/ptrace/remote_call.h"

enum {
    HANDLER_DEFAULT,
    HANDLER_IGNORE,
};

bool sigtrap_is_used(const struct process *process)
{
    return process->trap_action.handler != HANDLER_DEFAULT;
}

bool sigtrap_is_ignored(const struct process *process)
{
    return process->trap_action.handler == HANDLER_IGNORE;
}

void sigtrap_adopt(struct thread *thread, const struct tracee_status *status)
{
    bool is_ignored = status->ignored & signal_bit(SIGTRAP);
    thread->process->trap_action =
        (struct signal_action){.handler = is_ignored ? HANDLER_IGNORE : HANDLER_DEFAULT};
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

/* Has the thread set or get the action, through memory below its stack that is then restored. */
static struct error *exchange_action(struct tracer *tracer, struct thread *thread, bool is_set)
{
    struct signal_action *action = &thread->process->trap_action, saved;
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    uint64_t address = registers_stack(&registers) - RED_ZONE_SIZE - sizeof(*action);
    if (error_discard(tracee_read(thread->tid, address, &saved, sizeof(saved))))
        return NULL;
    TRY(tracee_write(thread->tid, address, action, sizeof(*action)));
    const uint64_t arguments[CALL_ARGUMENTS] = {SIGTRAP, is_set ? address : 0, is_set ? 0 : address,
                                                sizeof(action->mask)};
    int64_t result;
    TRY(remote_call(tracer, thread, SYS_rt_sigaction, arguments, &result));
    if (!is_set)
        TRY(tracee_read(thread->tid, address, action, sizeof(*action)));
    return tracee_write(thread->tid, address, &saved, sizeof(saved));
}

struct error *sigtrap_learn_action(struct tracer *tracer, struct thread *thread)
{
    if (!thread->process->is_trap_action_unknown)
        return NULL;
    thread->process->is_trap_action_unknown = false;
    return exchange_action(tracer, thread, false);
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

struct error *sigtrap_repair(struct tracer *tracer, struct thread *thread)
{
    if (!thread->is_mask_exact)
        TRY(infer_mask(thread));
    bool was_blocked = thread->mask & signal_bit(SIGTRAP);
    if (was_blocked)
        TRY(tracee_set_mask(thread->tid, thread->mask));
    if (sigtrap_is_ignored(thread->process) || (was_blocked && sigtrap_is_used(thread->process)))
        return exchange_action(tracer, thread, true);
    return NULL;
}
