/* What crosses the public interface: errors, recordings, and structs that can grow. */
#pragma once

#include "record/session.h"
#include "ucov.h"

/* Each public handle is the internal object under another name. */
static inline struct ucov_error *public_error(struct error *error)
{
    return (struct ucov_error *)error;
}

static inline struct ucov_recording *public_recording(struct recording *recording)
{
    return (struct ucov_recording *)recording;
}

static inline const struct recording *internal_recording(const struct ucov_recording *recording)
{
    return (const struct recording *)recording;
}

/* Consumes an error and gives one that the caller sees as UCOV_ERROR_CANNOT_RUN. */
ERROR_RESULT struct error *error_cannot_run(struct error *cause, int number);

/* The end of a struct's field. The last field of the first release gives its least size. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* Fills in a caller's struct of any release, and zeroes the fields that we do not know. */
bool struct_give(void *theirs, const void *ours, size_t our_size, size_t least_size);

/* The public options in internal form. It points into itself, so it cannot be copied. */
struct api_options {
    struct record_options record;
    struct observer observer;
    pid_t pids[2];
    bool is_for_feedback; /* the caller sets it */
    bool logs_comparisons;
};

/* `given` may be NULL. With a `pid`, what only a command can use is refused. */
MUST_CHECK struct error *api_options_read(const struct ucov_options *given, pid_t pid,
                                          struct api_options *options);

/* A recording may have gaps or lack a module, but tracing oneself with either is of no use. */
MUST_CHECK struct error *api_check_loaded(const struct session *session);
