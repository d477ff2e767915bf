/* Starts the command and the supervisor's process, and passes on what that reports. */
#include "record/record.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/helper.h"
#include "process/status.h"
#include "record/recorder.h"
#include "store/load.h"

static struct error *take_end(const struct bulletin *end, struct recording *recording)
{
    if (end->error_code) {
        struct error *error = error_new(end->error_code, "%s", end->text);
        if (error != error_no_memory())
            error->number = end->error_number;
        return error;
    }
    free(recording->engine);
    recording->engine = strdup(end->text);
    recording->has_wait_status = end->has_wait_status;
    recording->wait_status = end->wait_status;
    return recording->engine ? NULL : error_no_memory();
}

/*
 * Waits for a bulletin. A child of the command may be waiting for that to be gone, so it is reaped
 * as soon as the supervisor has let go of it.
 */
static void await_bulletin(int supervisor, struct launch *launch)
{
    enum {
        RETRY_MILLISECONDS = 20
    };
    AUTO_CLOSE int end = launch->pid ? (int)syscall(SYS_pidfd_open, launch->pid, 0) : -1;
    struct pollfd sources[] = {{supervisor, POLLIN, 0}, {end, POLLIN, 0}};
    if (end < 0 || TEMP_FAILURE_RETRY(poll(sources, LENGTH_OF(sources), -1)) < 0)
        return;
    while (poll(sources, 1, RETRY_MILLISECONDS) <= 0) {
        if (waitpid(launch->pid, NULL, WNOHANG) != 0) {
            launch_cancel(launch);
            launch->pid = 0;
            return;
        }
    }
}

/* Leaves the last bulletin in `bulletin`. */
static struct error *listen_to(int supervisor, struct launch *launch,
                               const struct observer *observer, struct recording *recording,
                               struct bulletin *bulletin)
{
    for (;;) {
        await_bulletin(supervisor, launch);
        if (TEMP_FAILURE_RETRY(recv(supervisor, bulletin, sizeof(*bulletin), 0)) <= 0)
            break;
        if (bulletin->kind == BULLETIN_NOTICE)
            observer_notice(observer, "%s", bulletin->text);
        else if (bulletin->kind == BULLETIN_PROGRESS)
            observer_progress(observer, bulletin->text, bulletin->done, bulletin->total);
        else if (bulletin->kind == BULLETIN_GAP)
            TRY(recording_add_gap(recording, "%s", bulletin->text));
        else
            return take_end(bulletin, recording);
    }
    return error_new(ERROR_SYSTEM, "the process that supervised the target, " HELPER_PREFIX
                                   "supervisor, has died or could not start");
}

/* Where the supervisor has left early, the command runs on untraced, and still gets our signals. */
static void outwait_command(const struct record_options *options, pid_t command)
{
    AUTO_CLOSE int end = options->control ? (int)syscall(SYS_pidfd_open, command, 0) : -1;
    struct pollfd sources[] = {{end, POLLIN, 0}, {end >= 0 ? *options->control : -1, POLLIN, 0}};
    while (end >= 0 && TEMP_FAILURE_RETRY(poll(sources, LENGTH_OF(sources), -1)) > 0 &&
           !sources[0].revents) {
        struct control_message message;
        if (read(sources[1].fd, &message, sizeof(message)) != sizeof(message))
            break;
        /* The terminal's signals have no sender, and reach it by themselves. */
        if (message.signal != SIGUSR1 && message.sender)
            kill(command, message.signal);
        if (message.signal == SIGTSTP)
            raise(SIGSTOP);
    }
    /* A handler of SIGCHLD in our process may have been quicker. */
    TEMP_FAILURE_RETRY(waitpid(command, NULL, 0));
}

/* Ours all close on exec. The numbers stay taken, so that nothing that we open gets one. */
static void drop_inherited_descriptors(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FREE id_array descriptors = {0};
    error_discard(proc_list_numbers("/proc/self/fd", &descriptors));
    ARRAY_FOR(descriptor, descriptors)
        if (*descriptor != STDERR_FILENO && fcntl((int)*descriptor, F_GETFD) == 0)
            dup2(nothing, (int)*descriptor);
}

static struct error *supervise(struct assignment *assignment, struct recording *recording,
                               struct record_result *result)
{
    const struct record_options *options = assignment->options;
    struct launch *launch = assignment->launch;
    AUTO_CLOSE int supervisor = -1;
    AUTO_FREE struct bulletin *end = NULL;
    TRY(ALLOCATE(end, 1));
    TRY(helper_start(HELPER_PREFIX "supervisor", recorder_run, assignment, &supervisor));
    if (options->stands_in)
        drop_inherited_descriptors();
    struct error *error = listen_to(supervisor, launch, options->observer, recording, end);
    result->exec_error = end->exec_error;
    result->timed_out = end->timed_out;
    launch_cancel(launch);
    if (launch->pid)
        outwait_command(options, launch->pid);
    return error;
}

struct error *record_run(const struct record_options *options, struct record_result *result)
{
    *result = (struct record_result){0};
    if (!options->pids == !(options->launch.command && options->launch.command[0]))
        return error_new(ERROR_INVALID, "give either a command or a process to record");
    CLEANUP(launch_free) struct launch launch = {0};
    struct error *error = options->pids ? NULL : launch_fork(&options->launch, &launch);
    result->exec_error = launch.exec_error;
    TRY(error);

    AUTO_CLOSE int results = options->omits_modules ? -1 : memfd_create("results", MFD_CLOEXEC);
    if (results < 0 && !options->omits_modules)
        return error_errno("cannot make a file for the results");
    AUTO(recording) outline = NULL;
    TRY(recording_new(options->mode, "", &outline));
    TRY(supervise(&(struct assignment){options, &launch, getpid(), results}, outline, result));
    if (options->omits_modules) {
        result->recording = TAKE(outline);
        return NULL;
    }
    return recording_load_descriptor(results, "the results", &result->recording);
}

bool record_missed_code(const struct recording *recording)
{
    ARRAY_FOR(gap, recording->gaps)
        if (strstr(gap->description, GAP_UNTRACED))
            return true;
    return false;
}
