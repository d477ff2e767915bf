/* One recording in progress: all that does not depend on the engine. */
#pragma once

#include "record/collector.h"

struct session {
    const struct record_options *options;
    struct recording *recording;
    struct writer *writer;
    struct modules modules;
    struct collector collector;
    char *program; /* the file that the command runs */

    pid_t command_pid; /* while it has not been waited for */
    bool has_started;
    bool must_stop;
    bool timed_out;
    bool has_announced_orphans;
    int exec_error;
    double deadline, command_end, next_flush; /* monotonic seconds, or 0 */
};

/* Checks the options, opens the output and analyses the modules that are known already. */
MUST_CHECK struct error *session_init(struct session *session, const struct record_options *options,
                                      const char *engine_name, enum plan_style style);
void session_release(struct session *session);

/* The target runs from now on. `command_pid` is 0 for a process that was joined. */
void session_start(struct session *session, pid_t command_pid);

void session_end_command(struct session *session, int wait_status);

/* The descriptor to poll for session_attend(), or -1. */
int session_control_descriptor(const struct session *session);

/* The longest that an engine may wait before it calls session_attend(); -1 for no limit. */
int session_timeout_milliseconds(const struct session *session);

/* Obeys the control pipe and the time limit. Does not block. The tallies must be up to date. */
MUST_CHECK struct error *session_attend(struct session *session);

bool session_is_over(const struct session *session);

/* Derives the final results from the tallies. */
MUST_CHECK struct error *session_collect(struct session *session);

/* Tells of each module and glob of which the results show nothing. */
void session_warn_of_silence(const struct session *session);

MUST_CHECK struct error *session_save(struct session *session);
