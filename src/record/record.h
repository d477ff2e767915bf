/* Recording a command or running processes. */
#pragma once

#include "base/observer.h"
#include "process/launch.h"
#include "record/journal.h"
#include "store/recording.h"

#define RECORD_MAX_BUFFER_SIZE ((size_t)2 << 30)

enum engine_choice {
    ENGINE_AUTO,
    ENGINE_BPF,
    ENGINE_PTRACE,
    ENGINE_DETOUR,
};

/* What the caller writes to the control pipe, typically from a signal handler. */
struct control_message {
    /* SIGUSR1 writes OUTPUT.snapshot. Others go to the command, or stop if there is none. */
    int signal;
    pid_t sender;
};

/* What the caller calls its options, for messages that advise one. */
struct option_names {
    const char *modules, *functions, *output, *ptrace, *buffer_size;
};

/* Zero is the default of every field. Lists end with NULL or 0, and a NULL list is empty. */
struct record_options {
    struct launch_options launch;
    bool skips_orphans; /* stop when the command ends, even if children outlive it */
    const pid_t *pids;  /* running processes, instead of a command */
    /* After this time running processes are left alone, and a command's tree is killed. */
    double seconds;
    struct journal *journal; /* makes the command's run a repeat of earlier ones: see replay.h */

    enum mode mode;
    enum engine_choice engine;
    char *const *modules;   /* paths of files and folders, or globs on file names */
    char *const *functions; /* globs: probe only these */
    char *const *excludes;  /* globs: never these */
    bool probes_every_block;
    bool maps_no_module;    /* after its start, so what it maps need not be looked at */
    bool has_fixed_modules; /* the user cannot choose others, so none are suggested */
    bool has_constant_code; /* even in a writable segment, so detours may serve that */
    size_t buffer_size;     /* of the ring for a trace: BPF's one, or each thread's of detours */

    const char *output;   /* without it nothing is saved, and a trace keeps only its counts */
    const char *label;    /* the recording's */
    const int *control;   /* the reading end of a pipe of control_message */
    bool keeps_arguments; /* they may hold secrets, so otherwise only the program is stored */
    bool expects_silence; /* so that a module of which nothing ran needs no warning */
    bool omits_modules;   /* from the result, which then tells only how the recording went */
    /*
     * The caller's process stands in for the command: on a terminal it is stopped while the command
     * is, and it loses its inherited descriptors but standard error, so that pipes end in time.
     */
    bool stands_in;
    const struct observer *observer;
    const struct option_names *names; /* if not those of the command line */
};

const struct option_names *option_names(const struct record_options *options);

struct record_result {
    struct recording *recording; /* the caller frees it; NULL after an error. It has no events */
    int exec_error;              /* errno, if the error is that the command could not be run */
    bool timed_out;
};

/*
 * Blocks until the recording is over and saved. The work is done by the supervisor, a process of
 * its own, so that neither our death nor a wait() elsewhere in our process disturbs the target.
 */
MUST_CHECK struct error *record_run(const struct record_options *options,
                                    struct record_result *result);

/* How the gap starts, after the module's path, that says that it ran without its probes. */
#define GAP_UNTRACED " ran untraced: "

/* Whether the recording has such a gap. */
bool record_missed_code(const struct recording *recording);
