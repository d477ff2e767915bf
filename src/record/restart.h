/*
 * Carrying on a system call that only our presence cut short. A traced thread is woken by signals
 * that it ignores, and by our interrupts. The kernel restarts most calls by itself, but some then
 * fail with EINTR, and a transfer returns what it has done so far.
 */
#pragma once

#include "record/supervisor.h"

/* Whether restart_resume_call() would have work, if no handler runs. */
bool restart_may_be_needed(const struct thread *thread, const struct registers *registers);

/* The thread has paused, and no handler or group stop explains the end of its call. */
MUST_CHECK struct error *restart_resume_call(struct supervisor *supervisor, struct thread *thread);

/* A signal has come before the call for the rest of a transfer began. Takes that call back. */
MUST_CHECK struct error *restart_cancel_transfer(struct thread *thread);

/* The thread is in a group stop, which ends its call as it would untraced. */
MUST_CHECK struct error *restart_accept_interruption(struct thread *thread);

/* A signal has come before a wait that we had restarted began. It fails with EINTR again. */
MUST_CHECK struct error *restart_cancel_wait(struct thread *thread);

/* The thread is at the exit of a system call, or has entered a handler. */
MUST_CHECK struct error *restart_end_call(struct thread *thread, int64_t result);
