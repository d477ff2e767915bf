/*
 * perf changes the environment of a command that it starts, and cannot start it as another user. So
 * the command is started as for the probes and held at the end of its exec, and perf joins it
 * there. We stay its tracer, to replay its system calls.
 */
#include "crosscheck/perf_record.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/temporary.h"
#include "record/follower.h"

#define PTRACE_OPTIONS                                                                             \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |         \
     PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)

struct perf {
    pid_t pid;
    int control;  /* its standard input and output */
    int messages; /* its standard error */
};

/* perf ends by itself once the last traced process has. */
static void perf_wait(struct perf *perf)
{
    if (perf->pid)
        TEMP_FAILURE_RETRY(waitpid(perf->pid, NULL, 0));
    perf->pid = 0;
}

static void perf_close(struct perf *perf)
{
    if (perf->pid)
        kill(perf->pid, SIGKILL);
    perf_wait(perf);
    close_descriptor(&perf->control);
    close_descriptor(&perf->messages);
}

static struct error *explain_failure(struct perf *perf)
{
    char text[300];
    perf_wait(perf);
    ssize_t size = pread(perf->messages, text, sizeof(text) - 1, 0);
    const char *usage = size > 0 ? memmem(text, (size_t)size, "Usage:", strlen("Usage:")) : NULL;
    size = usage ? usage - text : size;
    while (size > 0 && strchr("\n .", text[size - 1]))
        size--;
    text[size < 0 ? 0 : size] = 0;
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    return error_new(ERROR_UNSUPPORTED, "'perf record' gave no branch trace: %s",
                     *text ? text : "it printed nothing");
}

static struct error *start_program(const struct launch_options *options, pid_t *pid)
{
    CLEANUP(launch_free) struct launch launch = {0};
    TRY(launch_fork(options, &launch));
    TRY(launch_release(&launch));
    TRY(launch_confirm(&launch));
    *pid = launch.pid;
    return NULL;
}

/* Returns once perf is tracing `target`, which it shows by answering a command. */
static struct error *perf_start(struct perf *perf, pid_t target, const char *event,
                                bool is_per_thread, const char *path)
{
    char pid[16], answer;
    snprintf(pid, sizeof(pid), "%d", target);
    const char *words[16] = {
        "perf", "record", "--no-buildid-cache", "--control=fd:0,1", "-o", path, "-e", event,
        "-p",   pid};
    unsigned count = 10;
    if (is_per_thread)
        words[count++] = "--per-thread";
    if (geteuid() == 0) /* others may not lock this much memory */
        words[count] = "-m,64M";

    int ends[2];
    TRY(temporary_file(&perf->messages));
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot start perf");
    perf->control = ends[0];
    const int streams[3] = {ends[1], ends[1], perf->messages};
    struct error *error = start_program(
        &(struct launch_options){.command = (char *const *)words, .streams = streams}, &perf->pid);
    close(ends[1]);
    TRY(error);
    if (send(perf->control, "enable\n", strlen("enable\n"), MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recv(perf->control, &answer, 1, 0)) <= 0)
        return explain_failure(perf);
    return NULL;
}

/* Returns with the command stopped at the end of its exec, where launch_free() still ends it. */
static struct error *hold_after_exec(struct launch *launch)
{
    TRY(launch_seize(launch, PTRACE_OPTIONS));
    TRY(launch_release(launch));
    int status = 0;
    while (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) > 0 && WIFSTOPPED(status)) {
        if (stop_event(status) == PTRACE_EVENT_EXEC)
            return NULL;
        TRY(tracee_request(PTRACE_CONT, launch->pid, 0, stop_event(status) ? 0 : WSTOPSIG(status)));
    }
    struct error *error = launch_confirm(launch);
    launch_cancel(launch);
    return error ?: error_new(ERROR_SYSTEM, "%s was killed before it started", launch->program);
}

static struct error *serve_stop(struct follower *follower, struct report report)
{
    int event = stop_event(report.status), signal = event ? 0 : WSTOPSIG(report.status);
    struct __ptrace_syscall_info call = {0};
    if (signal == SYSTEM_CALL_STOP) {
        signal = 0;
        ptrace(PTRACE_GET_SYSCALL_INFO, report.tid, sizeof(call), &call);
        TRY(call.op == PTRACE_SYSCALL_INFO_ENTRY ? follower_enter_call(follower, report.tid)
                                                 : follower_leave_call(follower, report.tid, true));
    }
    bool is_job_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(report.status) != SIGTRAP;
    ptrace(is_job_stop ? PTRACE_LISTEN : PTRACE_SYSCALL, report.tid, NULL, (void *)(long)signal);
    return NULL;
}

/* Serves the command, which is held at its exec, and its descendants until all have ended. */
static struct error *follow(struct follower *follower, pid_t command, struct perf *perf,
                            int *wait_status)
{
    struct report report = {command, W_STOPCODE(SIGTRAP) | PTRACE_EVENT_EXEC << 16};
    for (bool has_ended = false; follower->threads.count;) {
        bool is_early = false;
        TRY(report.tid ? follower_note_report(follower, report, &is_early)
                       : waiter_sleep(follower->waiter, NULL, 0, 0));
        if (report.tid && WIFSTOPPED(report.status))
            TRY(is_early ? NULL : serve_stop(follower, report));
        else if (report.tid == perf->pid)
            perf->pid = 0;
        else if (report.tid == command && !has_ended)
            *wait_status = report.status;
        has_ended |= report.tid == command && !WIFSTOPPED(report.status);
        TRY(waiter_next(follower->waiter, &report));
    }
    return NULL;
}

static struct error *run_command(pid_t command, struct journal *journal, struct perf *perf,
                                 int *wait_status)
{
    struct waiter waiter = {0};
    AUTO_FREE struct follower follower = {.waiter = &waiter, .ptrace_options = PTRACE_OPTIONS};
    struct sigaction inherited; /* which the next run of the command must get too */
    sigaction(SIGCHLD, NULL, &inherited);
    struct error *error = waiter_open(&waiter)
                              ?: follower_start(&follower, command, journal)
                                     ?: follow(&follower, command, perf, wait_status);
    ARRAY_FOR(thread, follower.threads)
        kill(thread->tid, SIGKILL);
    waiter_close(&waiter);
    sigaction(SIGCHLD, &inherited, NULL);
    return error;
}

struct error *perf_record(const struct record_options *command, const char *event,
                          bool is_per_thread, const char *path, int *wait_status)
{
    CLEANUP(launch_free) struct launch launch = {0};
    CLEANUP(perf_close) struct perf perf = {.control = -1, .messages = -1};
    TRY(launch_fork(&command->launch, &launch));
    TRY(hold_after_exec(&launch));
    TRY(perf_start(&perf, launch.pid, event, is_per_thread, path));
    launch_cancel(&launch);
    TRY(run_command(launch.pid, command->journal, &perf, wait_status));
    perf_wait(&perf);
    struct stat status;
    return stat(path, &status) || !status.st_size ? explain_failure(&perf) : NULL;
}
