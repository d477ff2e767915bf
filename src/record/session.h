/* One recording in progress: its modules, what was seen of them, and the results that follow. */
#pragma once

#include "record/collector.h"
#include "record/selection.h"

/* Who uses the session. Fuzzing and the tracer take the hits of one run after another. */
enum session_use {
    USE_RECORDING,
    USE_FUZZING,
    USE_SELF, /* the process that is traced is the calling one */
};

struct session {
    const struct record_options *options;
    enum session_use use;
    struct recording *recording;
    struct writer *writer;
    struct modules modules;
    struct file_selection selection;
    struct collector collector;

    bool has_armed;

    pid_t command_pid; /* while we follow it */
    bool is_command_stopped;
    int command_status;    /* once it has ended */
    double command_end;    /* by clock_seconds(), or 0 */
    bool has_unseen_stops; /* threads ran probed code while nobody followed them */
};

/* Checks the options and opens the output. */
MUST_CHECK struct error *session_open(struct session *session, const struct record_options *options,
                                      enum session_use use);
void session_release(struct session *session);

/* Finds the modules that are known before `program` runs, or, if it is NULL, before joining. */
MUST_CHECK struct error *session_select(struct session *session, const char *program);

/* Adds to the recording's list of engines. */
MUST_CHECK struct error *session_name_engine(struct session *session, const char *name);

/* Whether a probe that has told all is removed. */
static inline bool session_disarms(const struct session *session)
{
    return session->options->mode == MODE_HIT;
}

/* Whether it is then removed from every process, for good. */
static inline bool session_retires(const struct session *session)
{
    return session_disarms(session) && session->use == USE_RECORDING;
}

/* Whether the target has them, or its environment asks for them. */
bool session_has_shadow_stacks(const struct session *session);

/* `wait_status` is NULL if the command runs on without us. */
void session_end_command(struct session *session, const int *wait_status);

/* Moves a fresh counter to its module's totals, and gives what it held. */
uint64_t session_take_counter(const struct session *session, struct counter_id counter);

/*
 * Derives the results so far. `running` threads may be between two probes. If `is_strict`, counts
 * that contradict the graph are a gap.
 */
MUST_CHECK struct error *session_derive(struct session *session, uint32_t running, bool is_strict);

/* Tells of each module and rule of which the results show nothing. */
void session_warn_of_silence(const struct session *session);
