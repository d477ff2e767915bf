/* Starting the command in two steps, so that an engine can prepare the process before it execs. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"

/* A user to run the command as and to give the output to. */
struct launch_user {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
};

/* Makes an open file the user's, unless that is NULL. `name` is for the error message. */
MUST_CHECK struct error *launch_user_give(int file, const struct launch_user *user,
                                          const char *name);

/* Zero is the default of every field but `command`. Lists end with NULL. */
struct launch_options {
    char *const *command;     /* the arguments, from the program's name on */
    const char *program;      /* the file to run, if it is not command[0] */
    char *const *environment; /* if not the caller's */
    const int *streams;       /* three descriptors for the command, if not the caller's */
    const struct launch_user *user;
    const sigset_t *signal_mask; /* if not the calling thread's */
    bool has_fixed_addresses;    /* switches address randomisation off */
};

struct launch {
    pid_t pid;
    int gate; /* to the child, which waits on it; it closes when the exec succeeds */
};

/* Finds the file that the command runs, as execvp() would. Sets `exec_error` on failure. */
MUST_CHECK struct error *launch_find_program(const struct launch_options *options, char **program,
                                             int *exec_error);

/*
 * Forks a child that waits for launch_release(), and exits if we die first. `prepare`, unless NULL,
 * runs in the child before this returns, and gives 0 or an errno. It must be async-signal-safe.
 */
MUST_CHECK struct error *launch_fork(const struct launch_options *options, const char *program,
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
