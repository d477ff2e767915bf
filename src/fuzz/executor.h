/*
 * Runs one input after another through a fork server that the supervisor follows. Each run's
 * results are as exact as a recording's, on every engine and whatever the target does.
 */
#pragma once

#include "fuzz/startup.h"

struct executor {
    struct startup startup;
    int socket;
    pid_t child; /* of the current run, or 0 until the server has told it */
    bool is_running;
    int wait_status;
};

/* See startup_reach(). */
MUST_CHECK struct error *executor_new(const struct target_options *options,
                                      struct executor **result);
void executor_free(struct executor *executor);
DEFINE_AUTO(executor, executor_free)

/*
 * Runs an input. Standard input is rewound if it is a file. The run is killed, with its children,
 * at `deadline` (of clock_seconds(), or 0), or when the other end of one of the two `watched` (or
 * -1) is closed.
 */
MUST_CHECK struct error *executor_run(struct executor *executor, double deadline,
                                      const int watched[2], bool *was_killed);

/* Serves what earlier runs have left running, until a source may be ready. */
MUST_CHECK struct error *executor_idle(struct executor *executor, struct pollfd *sources,
                                       unsigned count);

/* The coverage of the last run, or before the first that of the start-up. */
static inline const struct recording *executor_results(const struct executor *executor)
{
    return executor->startup.session.recording;
}
