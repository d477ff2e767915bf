/* Starting the command in two steps, so that a tracer can seize the process before it execs. */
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
    pid_t fixed_id; /* that the command has in its own eyes, where root may arrange it */
};

struct launch {
    char *program; /* the file that the command runs */
    pid_t pid;
    int socket;     /* to the child, which waits on it; -1 once the exec has succeeded */
    int lifeline;   /* of the command's pid namespace, or -1 */
    int exec_error; /* errno, if the command could not be run */
};

/*
 * Finds the program as execvp() would, and forks a child that waits for launch_release(). The child
 * exits if its socket is closed first.
 */
MUST_CHECK struct error *launch_fork(const struct launch_options *options, struct launch *launch);

/* Makes the calling process the child's tracer. It need not be its parent. */
MUST_CHECK struct error *launch_seize(const struct launch *launch, long ptrace_options);

/* Lets the child exec. */
MUST_CHECK struct error *launch_release(const struct launch *launch);

/* Waits until the child has exec'd or failed to. */
MUST_CHECK struct error *launch_confirm(struct launch *launch);

/* Has a child that was not released exit. Whoever is its parent must still wait for it. */
void launch_cancel(struct launch *launch);

/*
 * Also ends and reaps a child that has not exec'd, and kills what is left in a pid namespace. Does
 * nothing to a zeroed launch.
 */
void launch_free(struct launch *launch);
