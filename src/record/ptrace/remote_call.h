/* Making a stopped thread do a system call for us. */
#pragma once

#include "record/ptrace/tracer.h"

/*
 * The thread is stopped for a signal or by PTRACE_EVENT_STOP. It gets its registers and mask back,
 * and a signal that it was to be resumed with is pending again.
 */
MUST_CHECK struct error *remote_call(struct tracer *tracer, struct thread *thread, long number,
                                     const uint64_t arguments[CALL_ARGUMENTS], int64_t *result);
