/* Becoming the tracer of a command that we start, or of a process that runs. */
#pragma once

#include "process/launch.h"
#include "record/ptrace/tracer.h"

/* Afterwards the child is on its way to exec, and the session has started. */
MUST_CHECK struct error *seize_command(struct tracer *tracer, struct launch *launch);

/* Afterwards all threads are ours and asked to pause. The first that does plants the breakpoints.
 */
MUST_CHECK struct error *seize_process(struct tracer *tracer, pid_t pid);
