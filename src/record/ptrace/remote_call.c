/* Points the thread at a system call instruction that it already has, so no code is changed. */
#include "record/ptrace/remote_call.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

/* Lets the thread run from its stop through the call's entry to its exit. */
static struct error *run_call(struct tracer *tracer, struct thread *thread)
{
    int signal = thread->signal;
    thread->signal = 0;
    for (int stops = 0, status; stops < 2;) {
        TRY(tracee_request(PTRACE_SYSCALL, thread->tid, 0, (uintptr_t)signal));
        TRY(waiter_next_of(&tracer->waiter, thread->tid, &status));
        if (!WIFSTOPPED(status) || stop_event(status) == PTRACE_EVENT_EXIT ||
            stop_event(status) == PTRACE_EVENT_EXEC) {
            TRY(waiter_keep(&tracer->waiter, (struct report){thread->tid, status}));
            errno = ESRCH;
            return error_errno("cannot control thread %d", thread->tid);
        }
        stops += WSTOPSIG(status) == SYSTEM_CALL_STOP;
        signal = stop_event(status) || WSTOPSIG(status) == SYSTEM_CALL_STOP ? 0 : WSTOPSIG(status);
        if (signal && signal != SIGSTOP)
            return error_new(ERROR_SYSTEM, "thread %d got SIG%s in a system call made for ucov",
                             thread->tid, sigabbrev_np(signal));
    }
    return NULL;
}

static struct error *call_with_signals_blocked(struct tracer *tracer, struct thread *thread,
                                               struct registers *registers)
{
    TRY(tracee_set_mask(thread->tid, UINT64_MAX));
    TRY(tracee_set_registers(thread->tid, registers));
    TRY(run_call(tracer, thread));
    return tracee_get_registers(thread->tid, registers);
}

struct error *remote_call(struct tracer *tracer, struct thread *thread, long number,
                          const uint64_t arguments[CALL_ARGUMENTS], int64_t *result)
{
    if (!thread_space(thread)->gate)
        TRY(tracee_find_gate(thread->tid, &thread_space(thread)->gate));
    struct registers saved;
    uint64_t mask = 0;
    TRY(tracee_get_registers(thread->tid, &saved));
    TRY(tracee_get_mask(thread->tid, &mask));
    struct registers registers = saved;
    registers_prepare_call(&registers, thread_space(thread)->gate, number, arguments);

    struct error *error = call_with_signals_blocked(tracer, thread, &registers);
    error_discard(tracee_set_registers(thread->tid, &saved));
    error_discard(tracee_set_mask(thread->tid, mask));
    /* Only from another stop does the kernel restart the thread's own call, or its group stop. */
    thread->wants_stop = true;
    thread->is_group_stopped = false;
    *result = registers_result(&registers);
    return error;
}
