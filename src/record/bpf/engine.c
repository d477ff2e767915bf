/* The BPF engine: set-up, the wait for events, and the end. */
#include "record/engine.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/launch.h"
#include "record/bpf/disarm.h"
#include "record/bpf/hold.h"
#include "record/bpf/hooks.h"
#include "record/bpf/layout.h"
#include "record/bpf/loader.h"

enum {
    /* Half of it holds over a third of a second of hits, before the target must be stopped. */
    TRACE_RING_BYTES = 32 << 20,
    LIFECYCLE_RING_BYTES = 4 << 20,
    /* Hits wake nobody, so that each costs less. */
    TRACE_POLL_MILLISECONDS = 10,
    IDLE_POLL_MILLISECONDS = 200,
    BASE_DESCRIPTORS = 48,
    MODULE_DESCRIPTORS = 12,
};

enum source {
    SOURCE_EVENTS,
    SOURCE_REQUESTS,
    SOURCE_CONTROL,
    SOURCE_COMMAND,
    SOURCE_LOADER,
    SOURCES,
};

struct run {
    struct session *session;
    struct channel channel;
    struct keeper keeper;
    struct launch launch;
    struct hooks hooks;
    struct arming arming;
    struct loader loader;
    struct tree tree;
    struct disarmer disarmer;
    pid_t pid;
    bool is_held; /* the command does its exec before it is armed, and then waits */
    uint64_t stops_resumed;
};

static void release(struct run *run)
{
    if (run->channel.state)
        run->channel.state->is_enabled = false;
    launch_abandon(&run->launch);
    disarmer_release(&run->disarmer);
    loader_release(&run->loader);
    tree_release(&run->tree);
    hooks_release(&run->hooks);
    arming_release(&run->arming);
    channel_close(&run->channel);
    /* Probes on a private copy that nobody runs any more can be left to the keeper. */
    const struct session *session = run->session;
    keeper_stop(&run->keeper, session->options->pid || session->options->is_in_place ||
                                  session->collector.live_threads);
}

/* On Linux 6.12, a probed call leaves the shadow stack out of step, which is fatal. */
static struct error *refuse_shadow_stacks(const struct record_options *options)
{
    for (char *const *entry = options->launch.environment ?: environ; !options->pid && *entry;
         entry++)
        if (strncmp(*entry, "GLIBC_TUNABLES=", 15) == 0 && strstr(*entry, "SHSTK") &&
            !strstr(*entry, "-SHSTK"))
            return error_new(ERROR_UNSUPPORTED, "uprobes are not safe under shadow stacks");
    return NULL;
}

/* libbpf takes a lack of descriptors for a lack of kernel features, so the limit is tried first. */
static struct error *check_descriptors(const struct session *session)
{
    long needed = BASE_DESCRIPTORS + (long)session->modules.list.count * MODULE_DESCRIPTORS;
    AUTO_CLOSE int lowest = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int highest = fcntl(lowest, F_DUPFD_CLOEXEC, lowest + needed);
    if (highest < 0)
        return error_new(
            ERROR_UNSUPPORTED,
            "BPF needs %ld more descriptors than are open, which 'ulimit -n' does not allow",
            needed);
    return NULL;
}

static void *attach_hooks(void *argument)
{
    struct run *run = argument;
    const struct record_options *options = run->session->options;
    bool may_have_libraries = options->modules && *options->modules;
    return hooks_attach(&run->hooks, &run->channel,
                        options->mode != MODE_HIT || may_have_libraries);
}

static const char *audit_library(const struct run *run)
{
    return run->loader.library[0] ? run->loader.library : NULL;
}

static struct error *arm_modules(struct run *run)
{
    struct session *session = run->session;
    run->arming.defers_links = run->is_held;
    TRY(arming_start(&run->arming, run->pid));
    if (!session->options->pid && modules_expect_more(&session->modules))
        TRY(loader_install(&run->loader, &run->arming.view, run->pid));
    return run->is_held ? hold_and_link(&run->arming, &run->launch, audit_library(run)) : NULL;
}

/* Arming mostly waits for the kernel, so the hooks are loaded meanwhile. */
static struct error *prepare(struct run *run)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, attach_hooks, run) != 0)
        return attach_hooks(run) ?: arm_modules(run);
    struct error *error = arm_modules(run);
    void *hook_error;
    pthread_join(thread, &hook_error);
    if (error)
        error_free(hook_error);
    return error ?: hook_error;
}

static struct error *start(struct run *run)
{
    struct session *session = run->session;
    const struct record_options *options = session->options;
    size_t ring_bytes = session->collector.writer ? TRACE_RING_BYTES : LIFECYCLE_RING_BYTES;
    TRY(refuse_shadow_stacks(options));
    TRY(check_descriptors(session));
    TRY(channel_open(&run->channel, options->buffer_size ?: ring_bytes));
    run->channel.state->follows_children = !options->pid;
    run->channel.state->reports_unmaps = session->collector.writer != NULL;
    /* A process that runs already must not be counted, or traced, while it is half armed. */
    run->channel.state->is_enabled = false;
    if (!session->modules.list.count)
        TRY(probes_check_kernel(&run->channel, options->pid != 0));
    TRY(keeper_start(&run->keeper, &run->channel));

    if (!options->pid)
        TRY(arming_launch(&run->arming, &run->launch));
    run->pid = options->pid ?: run->launch.pid;
    run->is_held = hold_try(session, run->pid);
    run->channel.state->adopts_dormant = !options->pid && !run->is_held;
    TRY(prepare(run));
    TRY(hooks_hand_over(&run->hooks, &run->keeper));
    TRY(hooks_adopt(&run->hooks, run->pid));
    TRY(tree_update(&run->tree));
    if (options->pid || run->is_held)
        TRY(layout_read(&run->tree, run->pid));
    run->channel.state->is_enabled = true;
    if (run->is_held) {
        TRY(launch_let_go(&run->launch));
    } else if (!options->pid) {
        TRY(launch_release(&run->launch, audit_library(run)));
        TRY(launch_confirm(&run->launch, session->program, &session->exec_error));
    }
    session_start(session, run->launch.pid);
    return NULL;
}

static void resume_if_drained(struct run *run)
{
    const struct ring *ring = &run->channel.events;
    uint64_t stops = __atomic_load_n(&run->channel.state->stops, __ATOMIC_ACQUIRE);
    if (stops == run->stops_resumed || ring_end(ring) - *ring->consumed >= ring->size / 4)
        return;
    run->stops_resumed = stops;
    channel_resume(run->channel.stopped_map, true);
}

/* If our caller ignores SIGCHLD, only the exit hook knows the status. */
static struct error *reap_command(struct run *run)
{
    int status;
    bool is_reaped = TEMP_FAILURE_RETRY(waitpid(run->pid, &status, 0)) == run->pid;
    TRY(tree_update(&run->tree));
    session_end_command(run->session, is_reaped ? status : run->tree.root_wait_status);
    return NULL;
}

/* The end of a thread may be among the events that were lost. */
static bool has_lost_last_thread(const struct run *run)
{
    uint64_t task;
    return run->channel.state->lost_events &&
           bpf_map_get_next_key(run->channel.threads_map, NULL, &task) < 0;
}

static struct error *serve(struct run *run, struct pollfd sources[SOURCES])
{
    struct session *session = run->session;
    int timeout = session->collector.writer ? TRACE_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS;
    int limit = session_timeout_milliseconds(session);
    if (poll(sources, SOURCES, limit >= 0 && limit < timeout ? limit : timeout) < 0)
        return errno == EINTR ? NULL : error_errno("cannot wait for the target");

    TRY(tree_update(&run->tree));
    resume_if_drained(run);
    TRY(disarmer_serve(&run->disarmer, &run->tree));
    if (sources[SOURCE_LOADER].revents)
        TRY(loader_serve(&run->loader, &run->tree));
    if (sources[SOURCE_COMMAND].revents) {
        sources[SOURCE_COMMAND].fd = -1;
        TRY(reap_command(run));
    }
    if (sources[SOURCE_CONTROL].revents & POLLHUP)
        sources[SOURCE_CONTROL].fd = -1;
    session->must_stop |= has_lost_last_thread(run);
    return session_attend(session);
}

static struct error *follow(struct run *run)
{
    struct session *session = run->session;
    AUTO_CLOSE int command = session->command_pid ? (int)syscall(SYS_pidfd_open, run->pid, 0) : -1;
    if (session->command_pid && command < 0 && errno != ESRCH)
        return error_errno("cannot wait for the target");
    if (session->command_pid && command < 0)
        TRY(reap_command(run));

    struct pollfd sources[SOURCES] = {
        [SOURCE_EVENTS] = {run->channel.events.descriptor, POLLIN, 0},
        [SOURCE_REQUESTS] = {run->channel.requests.descriptor, POLLIN, 0},
        [SOURCE_CONTROL] = {session_control_descriptor(session), POLLIN, 0},
        [SOURCE_COMMAND] = {command, POLLIN, 0},
        [SOURCE_LOADER] = {run->loader.library[0] ? run->loader.listener : -1, POLLIN, 0},
    };
    while (!session_is_over(session))
        TRY(serve(run, sources));
    return NULL;
}

static struct error *finish(struct run *run)
{
    run->channel.state->is_enabled = false;
    TRY(tree_finish(&run->tree));
    channel_resume(run->channel.stopped_map, true);
    if (hooks_missed_events(&run->hooks))
        TRY(recording_add_gap(run->session->recording,
                              "the kernel skipped a hook on processes or signals"));
    TRY(arming_finish(&run->arming));
    return session_collect(run->session);
}

static struct error *record(struct session *session)
{
    CLEANUP(release) struct run run = {.session = session};
    run.arming = (struct arming){
        .session = session,
        .channel = &run.channel,
        .keeper = &run.keeper,
        .probe_options = {.action = session->options->mode == MODE_HIT ? ACTION_COUNT_AND_ASK
                                    : session->collector.writer        ? ACTION_SEND
                                                                       : ACTION_COUNT,
                          .follows_threads = true,
                          .pid = session->options->pid},
    };
    run.tree = (struct tree){.session = session, .arming = &run.arming, .channel = &run.channel};
    TRY(start(&run));
    TRY(follow(&run));
    return finish(&run);
}

/* After an error of ours, the command runs on to its end as if it had never been traced. */
static struct error *run_bpf(struct session *session)
{
    struct error *error = record(session);
    if (error && session->command_pid)
        TEMP_FAILURE_RETRY(waitpid(session->command_pid, NULL, 0));
    return error;
}

const struct engine bpf_engine = {.name = "bpf", .run = run_bpf};
