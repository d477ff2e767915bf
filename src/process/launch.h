/* Starting the command in two steps, so that an engine can prepare the process before it execs. */
#pragma once

#include "record/record.h"

struct launch {
    pid_t pid;
    int gate; /* to the child, which waits on it; it closes when the exec succeeds */
};

/* Finds the file that the command runs, as execvp() would. Sets `exec_error` on failure. */
MUST_CHECK struct error *launch_find_program(const struct trace_options *options, char **program,
                                             int *exec_error);

/*
 * Forks a child that waits for launch_release(), and exits if we die first. `prepare`, unless NULL,
 * runs in the child before this returns, and gives 0 or an errno. It must be async-signal-safe.
 */
MUST_CHECK struct error *launch_fork(const struct trace_options *options, const char *program,
                                     int (*prepare)(void), struct launch *launch);

/* Lets the child exec. `audit_library`, unless NULL, is added to its LD_AUDIT. */
MUST_CHECK struct error *launch_release(struct launch *launch, const char *audit_library);

/* Waits until the child has exec'd or failed to. Sets `exec_error` in the second case. */
MUST_CHECK struct error *launch_confirm(struct launch *launch, const char *program,
                                        int *exec_error);

/* Ends and reaps a child that has not exec'd. Does nothing after launch_confirm() succeeded. */
void launch_abandon(struct launch *launch);

/*
 * For a child that was seized with PTRACE_O_TRACEEXEC: releases it, and returns with it stopped at
 * the end of its exec. launch_abandon() still ends it, until launch_let_go().
 */
MUST_CHECK struct error *launch_hold(struct launch *launch, const char *audit_library,
                                     const char *program, int *exec_error);
MUST_CHECK struct error *launch_let_go(struct launch *launch);
