/* Errors, and structs of older and newer callers. */
#include "api/boundary.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SAME(public, internal) ((int)(public) == (int)(internal))

_Static_assert(SAME(UCOV_ERROR_NO_MEMORY, ERROR_NO_MEMORY) &&
                   SAME(UCOV_ERROR_SYSTEM, ERROR_SYSTEM) &&
                   SAME(UCOV_ERROR_INVALID, ERROR_INVALID) &&
                   SAME(UCOV_ERROR_FORMAT, ERROR_FORMAT) && SAME(UCOV_ERROR_LIMIT, ERROR_LIMIT) &&
                   SAME(UCOV_ERROR_UNSUPPORTED, ERROR_UNSUPPORTED) &&
                   SAME(UCOV_ERROR_NOT_FOUND, ERROR_NOT_FOUND),
               "error codes are public");
_Static_assert(SAME(UCOV_MODE_HIT, MODE_HIT) && SAME(UCOV_MODE_COUNT, MODE_COUNT) &&
                   SAME(UCOV_MODE_TRACE, MODE_TRACE),
               "modes are public");
_Static_assert(SAME(UCOV_ENGINE_AUTO, ENGINE_AUTO) && SAME(UCOV_ENGINE_BPF, ENGINE_BPF) &&
                   SAME(UCOV_ENGINE_PTRACE, ENGINE_PTRACE) &&
                   SAME(UCOV_ENGINE_DETOUR, ENGINE_DETOUR),
               "engine choices are public");
_Static_assert(SAME(UCOV_STATE_NOT_COVERED, STATE_NOT_COVERED) &&
                   SAME(UCOV_STATE_COVERED, STATE_COVERED) &&
                   SAME(UCOV_STATE_UNKNOWN, STATE_UNKNOWN) &&
                   SAME(UCOV_STATE_EXCLUDED, STATE_EXCLUDED),
               "block states are public");

enum {
    STRUCT_MAX_SIZE = 4096, /* a larger struct_size was never set */
    KNOWN_FLAGS = UCOV_FLAG_NO_WAIT | UCOV_FLAG_KEEP_ARGUMENTS | UCOV_FLAG_COMPARISONS,
};

static const struct option_names field_names = {
    .modules = "options.modules",
    .functions = "options.functions",
    .output = "options.output",
    .ptrace = "UCOV_ENGINE_PTRACE",
    .buffer_size = "options.buffer_size",
};

const char *ucov_version(void)
{
    return UCOV_VERSION;
}

enum ucov_code ucov_error_code(const struct ucov_error *error)
{
    return (enum ucov_code)((const struct error *)error)->code;
}

int ucov_error_errno(const struct ucov_error *error)
{
    return ((const struct error *)error)->number;
}

const char *ucov_error_message(const struct ucov_error *error)
{
    return ((const struct error *)error)->message;
}

void ucov_error_free(struct ucov_error *error)
{
    error_free((struct error *)error);
}

struct error *error_cannot_run(struct error *cause, int number)
{
    if (cause != error_no_memory()) {
        cause->code = (enum error_code)UCOV_ERROR_CANNOT_RUN;
        cause->number = number;
    }
    return cause;
}

bool struct_give(void *theirs, const void *ours, size_t our_size, size_t least_size)
{
    size_t size = *(size_t *)theirs;
    if (size < least_size || size > STRUCT_MAX_SIZE)
        return false;
    memset(theirs, 0, size);
    memcpy(theirs, ours, MIN(size, our_size));
    *(size_t *)theirs = size;
    return true;
}

/* A field that we do not know is harmless only at its default. */
static struct error *copy_options(const struct ucov_options *given, struct ucov_options *copy)
{
    size_t size = given->struct_size;
    if (size < SIZE_THROUGH(struct ucov_options, flags) || size > STRUCT_MAX_SIZE)
        return error_new(ERROR_INVALID,
                         "the options' struct_size is %zu. Set it to sizeof(struct ucov_options)",
                         size);
    bool is_newer = given->flags & ~(uint64_t)KNOWN_FLAGS;
    for (size_t offset = sizeof(*copy); offset < size; offset++)
        is_newer |= ((const char *)given)[offset] != 0;
    if (is_newer)
        return error_new(ERROR_UNSUPPORTED,
                         "an option is set that libucov " UCOV_VERSION " does not have");
    memcpy(copy, given, MIN(size, sizeof(*copy)));
    return NULL;
}

static struct error *check_options(const struct ucov_options *options, pid_t pid)
{
    if ((unsigned)options->mode > UCOV_MODE_TRACE)
        return error_new(ERROR_INVALID, "there is no mode %d", (int)options->mode);
    if ((unsigned)options->engine > UCOV_ENGINE_DETOUR)
        return error_new(ERROR_INVALID, "there is no engine %d", (int)options->engine);
    if (!isfinite(options->seconds) || options->seconds < 0)
        return error_new(ERROR_INVALID, "seconds is %g. Give a time, or 0 for no limit",
                         options->seconds);
    if (options->buffer_size > RECORD_MAX_BUFFER_SIZE)
        return error_new(ERROR_INVALID, "buffer_size is %zu, and may be at most %zu",
                         options->buffer_size, RECORD_MAX_BUFFER_SIZE);
    if (pid && (options->environment || options->streams || options->flags))
        return error_new(ERROR_INVALID, "environment, streams and flags are only for a command");
    return NULL;
}

struct error *api_options_read(const struct ucov_options *given, pid_t pid,
                               struct api_options *options)
{
    struct ucov_options copy = {0};
    if (given)
        TRY(copy_options(given, &copy));
    options->logs_comparisons = copy.flags & UCOV_FLAG_COMPARISONS;
    if (options->logs_comparisons && !options->is_for_feedback)
        return error_new(ERROR_INVALID, "UCOV_FLAG_COMPARISONS is only for feedback");
    copy.flags &= ~(uint64_t)UCOV_FLAG_COMPARISONS;
    TRY(check_options(&copy, pid));
    options->pids[0] = pid;
    options->pids[1] = 0;
    options->observer = (struct observer){.notice = copy.notice, .context = copy.context};
    options->record = (struct record_options){
        .launch.environment = (char *const *)copy.environment,
        .launch.streams = copy.streams,
        .skips_orphans = copy.flags & UCOV_FLAG_NO_WAIT,
        .keeps_arguments = copy.flags & UCOV_FLAG_KEEP_ARGUMENTS,
        .pids = pid ? options->pids : NULL,
        .seconds = copy.seconds,
        .mode = (enum mode)copy.mode,
        .engine = (enum engine_choice)copy.engine,
        .modules = (char *const *)copy.modules,
        .functions = (char *const *)copy.functions,
        .excludes = (char *const *)copy.excludes,
        .buffer_size = copy.buffer_size,
        .output = copy.output,
        .observer = &options->observer,
        .names = &field_names,
    };
    return NULL;
}

struct error *api_check_loaded(const struct session *session)
{
    if (session->recording->gaps.count)
        return error_new(ERROR_UNSUPPORTED, "%s", session->recording->gaps.items[0].description);
    ARRAY_FOR(rule, session->selection.rules)
        if (!rule->has_matched && rule->given)
            return error_new(ERROR_NOT_FOUND,
                             "%s is not loaded in this process. Load it before the tracer starts",
                             rule->given);
    return NULL;
}
