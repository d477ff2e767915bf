/* Recording a command or a running process. */
#pragma once

#include "base/observer.h"
#include "process/launch.h"
#include "store/recording.h"

#define RECORD_MAX_BUFFER_SIZE ((size_t)2 << 30)

enum engine_choice {
    ENGINE_AUTO,
    ENGINE_BPF,
    ENGINE_PTRACE,
};

enum control_action {
    CONTROL_SNAPSHOT, /* write the results so far to OUTPUT.snapshot */
    CONTROL_SIGNAL,   /* pass the signal to the command; stop if there is no command to take it */
    CONTROL_SIGNAL_SEEN, /* the same, but the terminal sent it to the command too */
};

/* What the caller writes to the control pipe, typically from a signal handler. */
struct control_message {
    enum control_action action;
    int signal;
    pid_t sender;
};

/* What the caller calls its options, for messages that advise one. */
struct option_names {
    const char *modules, *functions, *output, *ptrace, *in_place, *buffer_size;
};

/* Zero is the default of every field. Lists end with NULL, and a NULL list is empty. */
struct record_options {
    struct launch_options launch;
    bool skips_orphans; /* stop when the command ends, even if children outlive it */

    pid_t pid; /* instead of a command */
    /* After this time a running process is left alone, and a command's tree is killed. */
    double seconds;

    enum mode mode;
    enum engine_choice engine;
    char *const *modules;   /* paths, or globs on file names */
    char *const *functions; /* globs: probe only these */
    char *const *excludes;  /* globs: never these */
    bool is_in_place;       /* BPF: probe the files themselves, so other processes take traps too */
    bool probes_every_block;
    size_t buffer_size; /* BPF: bytes in the event ring */

    const char *output; /* without it nothing is saved, and a trace keeps only its counts */
    const int *control; /* the reading end of a pipe of control_message */
    const struct observer *observer;
    const struct option_names *names; /* if not those of the command line */
};

const struct option_names *option_names(const struct record_options *options);

struct record_result {
    struct recording *recording; /* the caller frees it; NULL after an error */
    int exec_error;              /* errno, if the error is that the command could not be run */
    bool timed_out;
};

/* Blocks until the recording is over and saved. Waits for no child but those it starts. */
MUST_CHECK struct error *record_run(const struct record_options *options,
                                    struct record_result *result);
