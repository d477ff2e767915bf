/* Launching a target, and holding it at the point where its fork server starts. */
#pragma once

#include "fuzz/shared_memory.h"
#include "inject/fork_protocol.h"
#include "record/runs.h"

struct target_options {
    struct record_options record; /* the command, the modules, the engine and the mode */
    /* A function's name, the address of a block, or NULL for the program's entry point. */
    const char *start;
    enum fork_style style;
    struct shared_memory input; /* a struct fork_input, or none. It stays the caller's */
    const char *input_path;     /* see struct fork_settings */
    int fuzzer;       /* 0, or a pipe whose hanging up ends a start-up that does not end */
    bool follows_all; /* a run lasts until its children end, and may load modules */
};

struct startup {
    struct target_options options;
    string_array environment;
    struct session session; /* its recording has the results of the start-up, and then of a run */
    struct supervisor supervisor;
    struct launch launch;
    struct thread *thread; /* while it is held */
    uint64_t pointer;      /* of the starting point in the program's own code */
    struct run_start start;
    bool is_function; /* it is the entry of one, other than main */
    pid_t server;
};

/*
 * The target inherits the descriptors of `lent`, where 0 stands for none, and that of the input.
 * This takes over SIGCHLD and all children. The calling thread must live until the release.
 */
MUST_CHECK struct error *startup_reach(struct startup *startup,
                                       const struct target_options *options, const int *lent,
                                       size_t lent_count);

/* Fills in what the options say, plants the server, and lets it start. It ends the remote calls. */
MUST_CHECK struct error *startup_plant_server(struct startup *startup, struct remote *remote,
                                              struct fork_settings *settings);

/* Kills the server. Does nothing to a zeroed one. */
void startup_release(struct startup *startup);
