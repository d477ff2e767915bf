/* The life of a recording: set-up, control messages, time limits and results. */
#include "record/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "process/launch.h"

/* Children that end this soon after the command are not worth a message. */
#define ORPHAN_PATIENCE_SECONDS 1.0
/* How often a tree that is past its time limit is swept for processes born meanwhile. */
#define KILL_INTERVAL_SECONDS 0.05
/* A sender may have ended before we hear its signal. Later, its id may be another's. */
#define SENDER_MEMORY_SECONDS 0.5
/* How much of a trace is lost at most if we are killed. */
#define FLUSH_INTERVAL_SECONDS 1.0

static struct error *open_output(const struct record_options *options, const char *path,
                                 struct writer **writer)
{
    TRY(writer_open(path, writer));
    return options->launch.user
               ? writer_set_owner(*writer, options->launch.user->uid, options->launch.user->gid)
               : NULL;
}

static bool is_output(const struct session *session, const struct stat *file)
{
    struct stat output;
    return session->options->output && stat(session->options->output, &output) == 0 &&
           output.st_dev == file->st_dev && output.st_ino == file->st_ino;
}

static struct error *check_selection(const struct session *session)
{
    const struct record_options *options = session->options;
    struct stat program;
    bool overwrites =
        session->program && stat(session->program, &program) == 0 && is_output(session, &program);
    bool has_probes = false;
    ARRAY_FOR(module, session->modules.list) {
        overwrites |= is_output(session, &(*module)->status);
        has_probes |= (*module)->plan->sites.count != 0;
    }
    if (overwrites)
        return error_new(
            ERROR_INVALID,
            "the recording would replace %s, which is to be run. Choose another with %s",
            options->output, option_names(options)->output);
    if (!has_probes && options->functions && *options->functions &&
        !modules_expect_more(&session->modules))
        return error_new(ERROR_INVALID,
                         "%s leaves nothing to probe. 'ucov blocks' lists the functions of a file",
                         option_names(options)->functions);
    return NULL;
}

/* In another namespace's /proc, the target's id would name some other process's memory. */
static struct error *check_proc(void)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return error_new(ERROR_INVALID, "/proc does not show this pid namespace. Mount one that "
                                        "does, as 'unshare --mount-proc' would");
    return NULL;
}

struct error *session_init(struct session *session, const struct record_options *options,
                           const char *engine_name, enum plan_style style)
{
    session->options = options;
    if (!options->pid == !(options->launch.command && options->launch.command[0]))
        return error_new(ERROR_INVALID, "give either a command or a process to record");
    TRY(check_proc());
    TRY(recording_new(options->mode, engine_name, &session->recording));
    if (!options->pid) {
        TRY(launch_find_program(&options->launch, &session->program, &session->exec_error));
        TRY(recording_set_command(session->recording, options->launch.command));
    }
    if (options->output)
        TRY(open_output(options, options->output, &session->writer));
    session->collector.recording = session->recording;
    session->collector.writer = options->mode == MODE_TRACE ? session->writer : NULL;
    session->modules = (struct modules){
        .options = options,
        .recording = session->recording,
        .style = style,
    };
    TRY(options->pid ? modules_select_for_process(&session->modules)
                     : modules_select_for_command(&session->modules, session->program));
    return check_selection(session);
}

void session_release(struct session *session)
{
    collector_release(&session->collector);
    modules_release(&session->modules);
    if (session->writer)
        writer_free(session->writer);
    if (session->recording)
        recording_free(session->recording);
    free(session->program);
}

static void note_earlier_children(const struct record_options *options)
{
    char path[64], first;
    snprintf(path, sizeof(path), "/proc/%d/task/%d/children", options->pid, options->pid);
    AUTO_CLOSE int children = open(path, O_RDONLY | O_CLOEXEC);
    if (children >= 0 && read(children, &first, 1) == 1)
        observer_notice(options->observer,
                        "the children that process %d already has are not followed", options->pid);
}

void session_start(struct session *session, pid_t command_pid)
{
    if (session->options->pid)
        note_earlier_children(session->options);
    session->has_started = true;
    session->command_pid = command_pid;
    session->next_flush = clock_seconds() + FLUSH_INTERVAL_SECONDS;
    if (session->options->seconds > 0)
        session->deadline = clock_seconds() + session->options->seconds;
}

void session_end_command(struct session *session, int wait_status)
{
    session->command_pid = 0;
    session->command_end = clock_seconds();
    session->recording->has_wait_status = true;
    session->recording->wait_status = wait_status;
}

bool session_is_over(const struct session *session)
{
    return !session->command_pid && (session->must_stop || session->collector.live_threads == 0 ||
                                     (session->command_end && session->options->skips_orphans));
}

int session_control_descriptor(const struct session *session)
{
    return session->options->control ? *session->options->control : -1;
}

static double time_to_announce_orphans(const struct session *session)
{
    return session->command_end && !session->has_announced_orphans
               ? session->command_end + ORPHAN_PATIENCE_SECONDS
               : 0;
}

int session_timeout_milliseconds(const struct session *session)
{
    double next = time_to_announce_orphans(session);
    if (session->deadline && (!next || session->deadline < next))
        next = session->deadline;
    return next ? clock_milliseconds_until(next) : -1;
}

static struct error *derive_results(struct session *session, bool is_final)
{
    struct recording *recording = session->recording;
    bool is_at_rest = !session->collector.live_threads && !session->options->pid;
    uint32_t running =
        recording->mode == MODE_HIT ? 0 : collector_count_running(&session->collector);
    ARRAY_FOR(traced, session->modules.list) {
        struct module *module = &recording->modules.items[(*traced)->id];
        uint32_t block;
        (*traced)->tally.has_every_signal = recording_is_complete(recording);
        TRY(tally_derive(&(*traced)->tally, running, module, &block));
        if (block != NO_ID && is_final && is_at_rest && recording_is_complete(recording))
            TRY(recording_add_gap(recording,
                                  "the counts around 0x%" PRIx64 " in %s do not add up: control "
                                  "took a way that the analysis does not know",
                                  module->graph->blocks.items[block].address, module->path));
    }
    return NULL;
}

static struct error *save_snapshot(struct session *session, const char *path)
{
    AUTO(writer) writer = NULL;
    TRY(open_output(session->options, path, &writer));
    TRY(derive_results(session, false));
    return writer_finish_as_counts(writer, session->recording);
}

/* A snapshot that fails must not end the recording. */
static void take_snapshot(struct session *session)
{
    if (!session->options->output)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s.snapshot", session->options->output);
    struct error *error = save_snapshot(session, path);
    if (error)
        observer_notice(session->options->observer, "no snapshot: %s", error->message);
    else
        observer_notice(session->options->observer, "wrote %s", path);
    error_free(error);
}

static bool is_traced(const struct session *session, pid_t pid)
{
    double lately = clock_seconds() - SENDER_MEMORY_SECONDS;
    ARRAY_FOR(thread, session->collector.threads)
        if (thread->tid == pid && (thread->is_alive || thread->end_time > lately))
            return true;
    return false;
}

static void obey(struct session *session, const struct control_message *message)
{
    /* What the target sends to its own process group reaches us too, and is not meant for us. */
    if (!session->options->pid && is_traced(session, message->sender))
        return;
    if (message->action == CONTROL_SNAPSHOT)
        take_snapshot(session);
    else if (!session->command_pid)
        session->must_stop = true;
    else if (message->action == CONTROL_SIGNAL)
        kill(session->command_pid, message->signal);
}

static void enforce_deadline(struct session *session)
{
    if (session->options->pid) {
        session->must_stop = true;
        return;
    }
    session->timed_out = true;
    session->deadline = clock_seconds() + KILL_INTERVAL_SECONDS;
    ARRAY_FOR(thread, session->collector.threads)
        if (thread->is_alive)
            kill(thread->tid, SIGKILL);
    if (session->command_pid)
        kill(session->command_pid, SIGKILL);
}

struct error *session_attend(struct session *session)
{
    struct pollfd control = {.fd = session_control_descriptor(session), .events = POLLIN};
    struct control_message message;
    while (poll(&control, 1, 0) > 0 &&
           read(control.fd, &message, sizeof(message)) == sizeof(message))
        obey(session, &message);

    if (session_is_over(session))
        return NULL;
    if (session->collector.writer && clock_seconds() >= session->next_flush) {
        session->next_flush = clock_seconds() + FLUSH_INTERVAL_SECONDS;
        TRY(writer_flush(session->writer, session->recording));
    }
    if (session->deadline && clock_seconds() >= session->deadline)
        enforce_deadline(session);
    if (time_to_announce_orphans(session) && clock_seconds() >= time_to_announce_orphans(session)) {
        session->has_announced_orphans = true;
        observer_notice(session->options->observer,
                        "waiting for children that outlive the command%s",
                        session->options->control ? ". Press Ctrl-C to stop" : "");
    }
    return NULL;
}

static bool has_state(const struct module *module, bool (*test)(enum block_state))
{
    for (uint32_t block = 0; block < module->graph->blocks.count; block++)
        if (test(module->states[block]))
            return true;
    return false;
}

static bool state_is_included(enum block_state state)
{
    return state != STATE_EXCLUDED;
}

void session_warn_of_silence(const struct session *session)
{
    const struct observer *observer = session->options->observer;
    ARRAY_FOR(module, session->recording->modules) {
        if (module->graph->blocks.count && !has_state(module, state_is_included))
            observer_notice(observer, "warning: the filters match no function of %s", module->path);
        else if (!has_state(module, state_is_covered))
            observer_notice(observer, "warning: no hit in %s: none of its traced code ran",
                            module->path);
    }
    ARRAY_FOR(pattern, session->modules.patterns)
        if (!pattern->has_matched)
            observer_notice(observer, "warning: no hit for %s %s: no file of that name was loaded",
                            option_names(session->options)->modules, pattern->glob);
}

struct error *session_collect(struct session *session)
{
    TRY(collector_finish(&session->collector));
    TRY(derive_results(session, true));
    if (!session->options->pid && session->collector.live_threads)
        observer_notice(session->options->observer,
                        "children of the command still run, and are no longer followed");
    session_warn_of_silence(session);
    return NULL;
}

struct error *session_save(struct session *session)
{
    return session->writer ? writer_finish(session->writer, session->recording) : NULL;
}
