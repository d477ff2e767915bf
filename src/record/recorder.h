/* What the supervisor's process tells the process that asked for the recording. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "record/record.h"

enum bulletin_kind {
    BULLETIN_NOTICE,
    BULLETIN_PROGRESS,
    BULLETIN_GAP,
    BULLETIN_END, /* the target is left alone, and the output is closed */
};

/* One packet. Only as much of `text` is sent as it uses. */
struct bulletin {
    enum bulletin_kind kind;
    uint64_t done, total;
    /* At the end. `text` is the error's message, or else the names of the engines. */
    enum error_code error_code;
    int error_number, exec_error, wait_status;
    bool has_wait_status, timed_out;
    char text[4 * PATH_MAX];
};

/* What that process is given. */
struct assignment {
    const struct record_options *options;
    struct launch *launch; /* unused for running processes */
    pid_t client;
    int result_file; /* takes the results too, unless it is -1 */
};

/* The body of that process, for helper_start(). It ends when its client does. */
void recorder_run(int socket, void *assignment);
