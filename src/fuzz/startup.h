/* Steering a new target, under ptrace, to the point where its fork server starts. */
#pragma once

#include "inject/fork_stub.h"
#include "process/launch.h"
#include "record/session.h"

struct startup {
    const struct session *session;
    pid_t pid;
    int memory;
    /* Waits for the next stop or the end of `pid`, as waitpid() does. */
    struct error *(*wait)(void *context, pid_t pid, int *status);
    void *context;
};

/*
 * Releases the launched command and leaves it stopped at `point`: a function's name, the address
 * of a block, or NULL for the program's entry point, where all libraries are loaded.
 */
MUST_CHECK struct error *startup_reach(struct startup *startup, struct launch *launch,
                                       const char *point);

/* Plants the server there and lets the target go. Fills in `resume`. */
MUST_CHECK struct error *startup_plant_server(struct startup *startup,
                                              struct fork_settings settings);

/* Ends a target that has no server yet. */
void startup_release(struct startup *startup);
