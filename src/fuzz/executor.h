/*
 * Runs one input after another through fork servers, and lists the features that each run showed.
 *
 * There are two servers, forked from one process. In the quick one, features that are known are
 * disarmed, so a run that reaches nothing new takes no trap. The full one keeps every probe.
 */
#pragma once

#include "inject/fork_stub.h"
#include "record/supervisor.h"

struct executor_options {
    struct record_options record; /* the command and the modules; its mode is not used */
    const char *start;            /* see startup_reach() */
    bool counts;                  /* a feature is a block or a branch direction, with its count */
    /*
     * A run lasts until its children end, which are killed at the deadline; and a module that it
     * is the first to load adds features.
     */
    bool follows_all;
};

enum server_kind {
    SERVER_QUICK,
    SERVER_FULL,
    SERVERS,
};

struct server {
    pid_t pid;
    int request, reply;
};

/* A site, or one outcome of it. Features are numbered from 0 through all modules. */
struct feature_hit {
    uint32_t feature;
    uint32_t count;
};

typedef ARRAY(struct feature_hit) feature_hit_array;

struct executor {
    struct executor_options options;
    struct session session;
    struct supervisor supervisor;
    struct launch launch;
    struct server servers[SERVERS];
    struct space *quick_space; /* as it was when the server started */
    bool is_followed;          /* the supervisor has stayed with the servers and their runs */
    id_array first_features;   /* for each module that has some */
    uint32_t feature_count;
    bool *is_known;  /* for each feature */
    struct map ends; /* since the run began: the wait status of each process, by its id */

    enum server_kind kind; /* of the current run */
    pid_t child;           /* 0 until it is asked for */
    bool is_running;
    int wait_status;
    feature_hit_array hits; /* of the last run that ended */
};

/* Takes over SIGCHLD and all children until it is freed. The calling thread must live as long. */
MUST_CHECK struct error *executor_new(const struct executor_options *options,
                                      struct executor **result);
void executor_free(struct executor *executor);
DEFINE_AUTO(executor, executor_free)

/* Starts a run. Standard input is rewound if it is a file. */
MUST_CHECK struct error *executor_begin(struct executor *executor, enum server_kind kind);

/*
 * Waits until the run has ended, `deadline` (of clock_seconds(), or 0) has passed, or the writer of
 * the pipe `watched` (or -1) is gone. `is_running` tells whether it has ended.
 */
MUST_CHECK struct error *executor_wait(struct executor *executor, double deadline, int watched);

/* Sets `child`, for a run that was begun. */
MUST_CHECK struct error *executor_find_child(struct executor *executor);

/* Ends the run if it has not ended. */
MUST_CHECK struct error *executor_kill(struct executor *executor);

/* The quick server stops reporting this feature. */
void executor_learn(struct executor *executor, uint32_t feature);

/* The coverage of the start-up and of all runs so far. It belongs to the executor. */
MUST_CHECK struct error *executor_summarise(struct executor *executor,
                                            struct recording **recording);

/* Between executor.c and servers.c. */

MUST_CHECK struct error *executor_request(struct executor *executor, enum server_kind kind,
                                          enum fork_request request);

/* Gives features to the modules that have none yet. */
MUST_CHECK struct error *executor_number_features(struct executor *executor);

/* Lists the hits since the last call, adds them to the totals, and resets their counters. */
MUST_CHECK struct error *executor_collect(struct executor *executor);

/* Disarms a feature's site in the quick server, or arms it again. */
MUST_CHECK struct error *executor_set_armed(struct executor *executor, uint32_t feature,
                                            bool is_armed);
