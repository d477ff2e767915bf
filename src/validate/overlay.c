/* Looks at what a program has mapped at its code's addresses when it exits. */
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "process/launch.h"
#include "process/mappings.h"
#include "validate/target.h"

enum {
    POLL_MICROSECONDS = 500,
};

static bool is_of_file(const struct mapping *mapping, const char *path)
{
    return mapping->inode && strcmp(mapping->path, path) == 0;
}

static bool covers_code(const struct mapping *mapping, const struct binary *binary,
                        const char *path, uint64_t bias)
{
    ARRAY_FOR(segment, binary->segments) {
        uint64_t start = bias + segment->address;
        if (segment->is_executable && mapping->is_executable && mapping->end > start &&
            mapping->start < start + segment->file_size &&
            (!is_of_file(mapping, path) ||
             mapping->start - mapping->offset != start - segment->offset))
            return true;
    }
    return false;
}

/* The lowest mapping of a segment tells where the file was loaded. */
static bool has_foreign_code(const struct mappings *mappings, const struct binary *binary,
                             const char *path)
{
    ARRAY_FOR(known, mappings->list) {
        ARRAY_FOR(segment, binary->segments) {
            uint64_t page = segment->offset & ~(uint64_t)(getpagesize() - 1);
            uint64_t bias = known->start - (segment->address - (segment->offset - page));
            if (!is_of_file(known, path) || known->offset != page ||
                (!binary->is_position_independent && bias))
                continue;
            ARRAY_FOR(mapping, mappings->list)
                if (covers_code(mapping, binary, path, bias))
                    return true;
            return false;
        }
    }
    return false;
}

static struct error *inspect(pid_t pid, const struct binary *binary, bool *is_overlaid)
{
    AUTO_FREE char *path = realpath(binary->path, NULL);
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(pid, &mappings));
    *is_overlaid |= path && has_foreign_code(&mappings, binary, path);
    return NULL;
}

static int start_group(void)
{
    return setpgid(0, 0) < 0 ? errno : 0;
}

static struct error *watch(pid_t pid, double seconds, const struct binary *binary,
                           bool *is_overlaid)
{
    struct error *error = NULL;
    for (double deadline = clock_seconds() + seconds;;) {
        int status;
        pid_t changed = TEMP_FAILURE_RETRY(waitpid(pid, &status, WNOHANG | __WALL));
        if (changed < 0 || (changed && !WIFSTOPPED(status)))
            return error;
        if (!changed) {
            if (clock_seconds() > deadline)
                kill(-pid, SIGKILL);
            usleep(POLL_MICROSECONDS);
            continue;
        }
        int event = status >> 16;
        if (event == PTRACE_EVENT_EXIT && !error)
            error = inspect(pid, binary, is_overlaid);
        ptrace(PTRACE_CONT, pid, 0, (long)(event ? 0 : WSTOPSIG(status)));
    }
}

struct error *find_overlay(const struct runner *runner, const struct record_options *options,
                           const struct binary *binary, bool *is_overlaid)
{
    CLEANUP(run_release) struct run run = {0};
    TRY(run_prepare(runner, &run));
    struct launch_options plain = options->launch;
    plain.streams = run.streams;
    plain.has_fixed_addresses = true;
    AUTO_FREE char *program = NULL;
    int exec_error;
    CLEANUP(launch_abandon) struct launch launch = {0};
    TRY(launch_find_program(&plain, &program, &exec_error));
    TRY(launch_fork(&plain, program, start_group, &launch));
    if (ptrace(PTRACE_SEIZE, launch.pid, 0, (long)(PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL)) < 0) {
        observer_notice(options->observer,
                        "not checked whether %s maps other code over its own: %s", binary->path,
                        "ptrace is not permitted");
        return NULL;
    }
    /* From here on the child stops when it exits, so it must be watched to its end. */
    struct error *error = launch_release(&launch, NULL);
    struct error *watch_error = watch(launch.pid, options->seconds, binary, is_overlaid);
    close_descriptor(&launch.gate);
    if (error)
        error_free(watch_error);
    return error ?: watch_error;
}
