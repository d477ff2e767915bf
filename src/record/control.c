/* The loop of a recording, around supervisor_serve(). */
#include "record/control.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "process/helper.h"

/* Children that end this soon after the command are not worth a message. */
#define ORPHAN_PATIENCE_SECONDS 1.0
/* How often a tree that is past its time limit is swept for processes born meanwhile. */
#define KILL_INTERVAL_SECONDS 0.05
/* A sender may have ended before we hear its signal. Later, its id may be another's. */
#define SENDER_MEMORY_SECONDS 0.5
/* How much of a trace is lost at most if we are killed. */
#define FLUSH_INTERVAL_SECONDS 1.0
/* How long threads get to go to sleep, or to die with the client, before results are taken. */
#define SETTLE_SECONDS 0.1
/* timeout(1) signals its child and then the group. Within this time, the two count as one. */
#define GROUP_SIGNAL_SECONDS 0.02

static bool take_pending(int signal, double seconds)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return sigtimedwait(&set, NULL, &(struct timespec){.tv_nsec = (long)(seconds * 1e9)}) == signal;
}

/* A signal does not say whether it went to a group, but then this helper has it pending too. */
static void monitor_group(int socket, void *unused)
{
    (void)unused;
    helper_keep_only(socket);
    for (int signal; recv(socket, &signal, sizeof(signal), 0) > 0;) {
        bool has_it = take_pending(signal, GROUP_SIGNAL_SECONDS);
        send(socket, &has_it, sizeof(has_it), MSG_NOSIGNAL);
    }
}

struct error *control_open(struct control *control, struct supervisor *supervisor,
                           const struct record_options *options, int client, pid_t client_pid)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    *control = (struct control){.supervisor = supervisor,
                                .options = options,
                                .client = client,
                                .monitor = -1,
                                .client_pid = client_pid,
                                .shares_stops = options->stands_in && terminal >= 0,
                                .group = getpgrp()};
    return options->control && !options->pids
               ? helper_start(HELPER_PREFIX "monitor", monitor_group, NULL, &control->monitor)
               : NULL;
}

/* The shell sees only the client, so that must stop and go on when the command does. */
static void share_stop(struct control *control, bool is_stopped)
{
    if (control->shares_stops && is_stopped != control->is_client_stopped &&
        !control_has_lost_client(control))
        kill(control->client_pid, is_stopped ? SIGSTOP : SIGCONT);
    control->is_client_stopped = is_stopped;
}

void control_close(struct control *control)
{
    share_stop(control, false);
    if (control->options)
        close_descriptor(&control->monitor);
}

bool control_has_lost_client(const struct control *control)
{
    return poll(&(struct pollfd){.fd = control->client}, 1, 0) > 0;
}

static bool has_reached_command(struct control *control, int signal)
{
    bool has_it = false;
    if (send(control->monitor, &signal, sizeof(signal), MSG_NOSIGNAL) > 0)
        recv(control->monitor, &has_it, sizeof(has_it), 0);
    /* We are outside the group, so one that reached us too went by name, as from `pkill -f`. */
    if (take_pending(signal, 0))
        return false;
    /* Two that follow each other closely merge in the monitor. */
    double *last = &control->group_signal_times[signal];
    *last = has_it ? clock_seconds() : *last;
    return *last && clock_seconds() - *last < 3 * GROUP_SIGNAL_SECONDS &&
           getpgid(control->supervisor->session->command_pid) == control->group;
}

static bool is_over(const struct control *control)
{
    const struct session *session = control->supervisor->session;
    const struct collector *collector = &session->collector;
    return !session->command_pid &&
           (control->must_stop || collector->live_threads == collector->unfollowed_threads ||
            (session->command_end && control->options->skips_orphans));
}

/* Counts are exact only while all threads sleep, so those that are about to get a moment for it. */
static struct error *settle(struct control *control)
{
    struct supervisor *supervisor = control->supervisor;
    double end = clock_seconds() + SETTLE_SECONDS;
    do
        TRY(supervisor_serve(supervisor, NULL, 0, clock_seconds()));
    while (control->options->mode != MODE_HIT && clock_seconds() < end &&
           (collector_count_running(&supervisor->session->collector) ||
            supervisor->waiter.may_have_more));
    return NULL;
}

static struct error *save_snapshot(struct supervisor *supervisor, const char *path)
{
    struct session *session = supervisor->session;
    AUTO(writer) writer = NULL;
    TRY(writer_open_like(session->writer, path, &writer));
    TRY(supervisor_read_counters(supervisor));
    bool counts = session->options->mode != MODE_HIT;
    TRY(session_derive(session, counts ? collector_count_running(&session->collector) : 0, false));
    return writer_finish_as_counts(writer, session->recording);
}

/* A snapshot that fails must not end the recording. */
static void take_snapshot(struct supervisor *supervisor)
{
    const struct session *session = supervisor->session;
    if (!session->options->output)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s.snapshot", session->options->output);
    struct error *error = save_snapshot(supervisor, path);
    collector_end_halts(&supervisor->session->collector);
    if (error)
        observer_notice(session->options->observer, "no snapshot: %s", error->message);
    else
        observer_notice(session->options->observer, "wrote %s", path);
    error_free(error);
}

static bool is_followed(const struct session *session, pid_t pid)
{
    double lately = clock_seconds() - SENDER_MEMORY_SECONDS;
    ARRAY_FOR(thread, session->collector.threads)
        if (pid && thread->tid == pid && (thread->is_alive || thread->end_time > lately))
            return true;
    return false;
}

/* SIGCONT takes a pending SIGTSTP from the monitor, which may then be passed on a second time. */
static void obey_job_control(struct control *control, const struct control_message *message)
{
    const struct session *session = control->supervisor->session;
    bool is_stop = message->signal == SIGTSTP;
    if (!session->command_pid) {
        if (is_stop)
            kill(control->client_pid, SIGSTOP);
        return;
    }
    bool has_reached = has_reached_command(control, message->signal) || !message->sender ||
                       is_followed(session, message->sender);
    if (has_reached && (is_stop || !control->has_relayed_stop))
        return;
    control->has_relayed_stop = is_stop;
    kill(session->command_pid, message->signal);
}

static struct error *obey(struct control *control, const struct control_message *message)
{
    struct session *session = control->supervisor->session;
    if (message->signal == SIGTSTP || message->signal == SIGCONT) {
        if (message->sender != getpid())
            obey_job_control(control, message);
        return NULL;
    }
    bool had_command = session->command_pid;
    bool has_reached = had_command && has_reached_command(control, message->signal);
    /* What the target sends to its own process group reaches the client, and is not meant for it.
     */
    if (!control->options->pids && is_followed(session, message->sender))
        return NULL;
    if (had_command && !has_reached && message->signal != SIGUSR1)
        kill(session->command_pid, message->signal);
    TRY(settle(control));
    if (message->signal == SIGUSR1)
        take_snapshot(control->supervisor);
    else
        control->must_stop |= !had_command;
    return NULL;
}

static void enforce_deadline(struct control *control)
{
    const struct supervisor *supervisor = control->supervisor;
    control->must_stop |= control->options->pids != NULL;
    if (control->options->pids)
        return;
    control->timed_out = true;
    control->deadline = clock_seconds() + KILL_INTERVAL_SECONDS;
    ARRAY_FOR(thread, supervisor->threads)
        kill((*thread)->process->pid, SIGKILL);
}

static double time_to_announce_orphans(const struct control *control)
{
    double command_end = control->supervisor->session->command_end;
    return command_end && !control->has_announced_orphans ? command_end + ORPHAN_PATIENCE_SECONDS
                                                          : 0;
}

static struct error *keep_time(struct control *control)
{
    struct session *session = control->supervisor->session;
    double now = clock_seconds();
    if (control->next_flush && now >= control->next_flush) {
        control->next_flush = now + FLUSH_INTERVAL_SECONDS;
        TRY(writer_flush(session->writer, session->recording));
    }
    if (control->deadline && now >= control->deadline)
        enforce_deadline(control);
    if (time_to_announce_orphans(control) && now >= time_to_announce_orphans(control)) {
        control->has_announced_orphans = true;
        observer_notice(control->options->observer,
                        "waiting for children that outlive the command%s",
                        control->options->control ? ". Press Ctrl-C to stop" : "");
    }
    return NULL;
}

/* Whatever killed the client may be killing the target too, and then the recording has its end. */
static struct error *outlive_client(struct control *control)
{
    for (double end = clock_seconds() + SETTLE_SECONDS; !is_over(control) && clock_seconds() < end;)
        TRY(supervisor_serve(control->supervisor, NULL, 0, end));
    return is_over(control) ? NULL
                            : recording_add_gap(control->supervisor->session->recording,
                                                "ucov was killed while the target ran on");
}

struct error *control_follow(struct control *control)
{
    const struct record_options *options = control->options;
    control->deadline = options->seconds > 0 ? clock_seconds() + options->seconds : 0;
    if (control->supervisor->session->collector.writer)
        control->next_flush = clock_seconds() + FLUSH_INTERVAL_SECONDS;
    struct pollfd sources[] = {{.fd = control->client},
                               {.fd = options->control ? *options->control : -1, .events = POLLIN}};
    while (!is_over(control)) {
        double next = clock_earlier(clock_earlier(control->deadline, control->next_flush),
                                    time_to_announce_orphans(control));
        TRY(supervisor_serve(control->supervisor, sources, LENGTH_OF(sources), next));
        if (sources[0].revents)
            return outlive_client(control);
        share_stop(control, control->supervisor->session->is_command_stopped);
        struct control_message message;
        if (sources[1].revents && read(sources[1].fd, &message, sizeof(message)) == sizeof(message))
            TRY(obey(control, &message));
        else if (sources[1].revents)
            sources[1].fd = -1;
        if (!is_over(control))
            TRY(keep_time(control));
    }
    return NULL;
}
