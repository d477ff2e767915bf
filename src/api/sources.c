/* The ways to get a recording that the caller owns: analysing, recording and loading. */
#include <string.h>
#include <sys/stat.h>

#include "api/boundary.h"
#include "store/cache.h"
#include "store/load.h"

/* Count mode, so that merging it into another recording loses no count. */
static struct error *analyse(const char *path, struct ucov_recording **result)
{
    AUTO(binary) binary = NULL;
    AUTO(graph) graph = NULL;
    AUTO(recording) recording = NULL;
    TRY(binary_open(path, &binary));
    TRY(cache_analyse(binary, ANALYSIS_DETAILED, NULL, &graph));
    TRY(recording_new(MODE_COUNT, "none", &recording));
    AUTO_FREE char *real_path = realpath(path, NULL);
    TRY(recording_add_module(recording, real_path ?: path, &binary->identity, TAKE(graph)));
    *result = public_recording(TAKE(recording));
    return NULL;
}

struct ucov_error *ucov_analyse(const char *path, struct ucov_recording **result)
{
    *result = NULL;
    return public_error(analyse(path, result));
}

/* Only on the command line does "-" stand for standard input. */
static struct error *load(const char *path, struct recording **result)
{
    return recording_load(strcmp(path, "-") == 0 ? "./-" : path, result);
}

/* A trace's events are only in its file. Where that cannot be read back, the counts remain. */
static void recover_order(const char *path, struct recording **recording)
{
    struct stat status;
    struct recording *saved = NULL;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && !error_discard(load(path, &saved))) {
        recording_free(*recording);
        *recording = saved;
    } else {
        (*recording)->mode = MODE_COUNT;
    }
}

static struct error *record(const char *const *command, pid_t pid, const struct ucov_options *given,
                            struct ucov_recording **result)
{
    struct api_options options;
    TRY(api_options_read(given, pid, &options));
    if (options.record.mode == MODE_TRACE && !options.record.output)
        return error_new(ERROR_INVALID, "a trace is kept only in a file. Set options.output");
    options.record.launch.command = (char *const *)command;
    struct record_result outcome = {0};
    struct error *error = record_run(&options.record, &outcome);
    if (outcome.timed_out)
        observer_notice(&options.observer, "the command was killed after %g seconds",
                        options.record.seconds);
    if (!error && options.record.mode == MODE_TRACE)
        recover_order(options.record.output, &outcome.recording);
    *result = public_recording(outcome.recording);
    return error && outcome.exec_error ? error_cannot_run(error, outcome.exec_error) : error;
}

struct ucov_error *ucov_record_command(const char *const *command,
                                       const struct ucov_options *options,
                                       struct ucov_recording **result)
{
    *result = NULL;
    return public_error(record(command, 0, options, result));
}

struct ucov_error *ucov_record_process(pid_t pid, const struct ucov_options *options,
                                       struct ucov_recording **result)
{
    *result = NULL;
    if (pid <= 0)
        return public_error(error_new(ERROR_INVALID, "%d is no process id", pid));
    if (pid == getpid())
        return public_error(
            error_new(ERROR_INVALID, "process %d is the caller. Use ucov_tracer_start()", pid));
    return public_error(record(NULL, pid, options, result));
}

struct ucov_error *ucov_load(const char *path, struct ucov_recording **result)
{
    struct recording *recording = NULL;
    struct error *error = load(path, &recording);
    *result = error ? NULL : public_recording(recording);
    return public_error(error);
}
