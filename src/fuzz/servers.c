/* Brings up a runner: the probes, the target and its two fork servers. */
#include "fuzz/servers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "fuzz/startup.h"

enum {
    /* The stub's pipes lie above what a program expects to be its own first descriptors. */
    FIRST_STUB_DESCRIPTOR = 190,
    FIRST_HIT_BYTES = 32,
};

static struct error *wait_plainly(void *context, pid_t pid, int *status)
{
    (void)context;
    return TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) < 0
               ? error_errno("cannot wait for the target")
               : NULL;
}

static struct error *wait_and_disarm(void *context, pid_t pid, int *status)
{
    struct runner *runner = context;
    bool has_changed;
    runner->child = pid;
    TRY(servers_wait(runner, 0, -1, &has_changed));
    *status = runner->wait_status;
    return NULL;
}

/* Files must be armed before they are loaded, so a trial run finds those that the globs mean. */
static struct error *find_libraries(struct runner *runner)
{
    struct session *session = &runner->session;
    CLEANUP(launch_abandon) struct launch launch = {0};
    CLEANUP(startup_release)
    struct startup startup = {.session = session, .memory = -1, .wait = wait_plainly};
    TRY(launch_fork(session->options, session->program, NULL, &launch));
    TRY(startup_reach(&startup, &launch, runner->options.start));
    TRY(modules_select_mapped(&session->modules, startup.pid));
    ARRAY_FOR(pattern, session->modules.patterns)
        if (!pattern->has_matched)
            return error_new(ERROR_NOT_FOUND,
                             "-m %s matches no file that is loaded when the fork server starts. "
                             "Give its path, or a later --start",
                             pattern->glob);
    return NULL;
}

static struct error *number_features(struct runner *runner)
{
    ARRAY_FOR(traced, runner->session.modules.list) {
        TRY(ARRAY_PUSH(runner->modules,
                       (struct runner_module){.first_feature = runner->feature_count}));
        uint64_t total = runner->feature_count + (uint64_t)(*traced)->plan->sites.count *
                                                     (runner->options.counts ? OUTCOMES : 1);
        if (total > INT32_MAX / FIRST_HIT_BYTES)
            return error_new(ERROR_LIMIT, "more than %d blocks to fuzz",
                             INT32_MAX / FIRST_HIT_BYTES);
        runner->feature_count = (uint32_t)total;
    }
    return ALLOCATE(runner->is_known, runner->feature_count);
}

/* `theirs` is left open across exec. */
static struct error *make_pipe(int our_end, int *ours, int32_t *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("cannot make a pipe to the fork server");
    AUTO_CLOSE int their_end = ends[!our_end];
    *ours = ends[our_end];
    *theirs = fcntl(their_end, F_DUPFD, FIRST_STUB_DESCRIPTOR);
    return *theirs < 0 ? error_errno("cannot make a pipe to the fork server") : NULL;
}

static struct error *launch_with_pipes(struct runner *runner, struct fork_settings *settings,
                                       struct launch *launch)
{
    struct error *error = NULL;
    for (int kind = 0; kind < SERVERS; kind++) {
        struct server *server = &runner->servers[kind];
        error = error ?: make_pipe(1, &server->request, &settings->pipes[kind].request);
        error = error ?: make_pipe(0, &server->reply, &settings->pipes[kind].reply);
    }
    error = error ?: arming_launch(&runner->arming, launch);
    for (int kind = 0; kind < SERVERS; kind++) {
        close(settings->pipes[kind].request);
        close(settings->pipes[kind].reply);
    }
    return error;
}

/* What was disarmed to speed up the start must be there for the full server. */
static struct error *rearm(struct runner *runner, pid_t pid)
{
    TRY(servers_collect(runner));
    ARRAY_FOR(module, runner->modules)
        memory_open(&module->quick, module->probes, pid, true);
    if (runner->options.counts)
        return NULL;
    ARRAY_FOR(sighting, runner->sightings) {
        struct runner_module *module = servers_module_of(runner, sighting->feature);
        if (module->quick.descriptor >= 0 &&
            !memory_rearm(&module->quick, sighting->feature - module->first_feature))
            return error_errno("cannot arm %s", module->probes->module->path);
    }
    return NULL;
}

static struct error *start_servers(struct runner *runner)
{
    struct fork_settings settings = {.pipes = {{-1, -1}, {-1, -1}}};
    CLEANUP(launch_abandon) struct launch launch = {0};
    CLEANUP(startup_release)
    struct startup startup = {
        .session = &runner->session, .memory = -1, .wait = wait_and_disarm, .context = runner};
    TRY(launch_with_pipes(runner, &settings, &launch));
    TRY(arming_start(&runner->arming, launch.pid));
    for (uint32_t id = 0; id < runner->modules.count; id++)
        runner->modules.items[id].probes = runner->arming.armed.items[id].probes;
    TRY(startup_reach(&startup, &launch, runner->options.start));
    TRY(rearm(runner, launch.pid));
    TRY(startup_plant_server(&startup, settings));
    runner->servers[SERVER_QUICK].pid = launch.pid;

    TRY(servers_request(runner, SERVER_QUICK, FORK_SERVE));
    TRY(runner_find_child(runner));
    runner->servers[SERVER_FULL].pid = runner->child;
    return NULL;
}

/* The target starts with the mask as it was before. */
static struct error *watch_children(struct runner *runner)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &runner->signal_mask);
    runner->options.trace.signal_mask = &runner->signal_mask;
    runner->child_signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    return runner->child_signals < 0 ? error_errno("cannot wait for the target") : NULL;
}

struct error *runner_new(const struct runner_options *options, struct runner **result)
{
    AUTO(runner) runner = NULL;
    TRY(ALLOCATE(runner, 1));
    runner->options = *options;
    runner->options.trace.mode = MODE_HIT;
    runner->servers[SERVER_QUICK] = runner->servers[SERVER_FULL] = (struct server){0, -1, -1};
    TRY(watch_children(runner));
    /* Nothing reports where a run crashed, so a block's probe comes as early as it can. */
    TRY(session_init(&runner->session, &runner->options.trace, "bpf",
                     options->counts ? PLAN_DENSE : PLAN_FIRST_SAFE));
    if (modules_expect_more(&runner->session.modules))
        TRY(find_libraries(runner));
    TRY(number_features(runner));

    TRY(channel_open(&runner->channel, (size_t)(runner->feature_count + 1) * FIRST_HIT_BYTES));
    TRY(keeper_start(&runner->keeper, &runner->channel));
    runner->arming = (struct arming){
        .session = &runner->session,
        .channel = &runner->channel,
        .keeper = &runner->keeper,
        .probe_options = {.action = options->counts ? ACTION_COUNT : ACTION_COUNT_AND_ASK,
                          .lists_first_hits = true},
    };
    TRY(start_servers(runner));
    *result = TAKE(runner);
    return NULL;
}

void runner_free(struct runner *runner)
{
    error_discard(runner_kill(runner));
    for (struct server *server = runner->servers; server < runner->servers + SERVERS; server++) {
        close_descriptor(&server->request);
        close_descriptor(&server->reply);
        if (server->pid > 0 && kill(server->pid, SIGKILL) == 0)
            TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
    }
    ARRAY_FOR(module, runner->modules) {
        memory_close(&module->quick);
        memory_close(&module->child);
    }
    arming_release(&runner->arming);
    channel_close(&runner->channel);
    keeper_stop(&runner->keeper, false);
    session_release(&runner->session);
    close_descriptor(&runner->child_signals);
    pthread_sigmask(SIG_SETMASK, &runner->signal_mask, NULL);
    free(runner->modules.items);
    free(runner->sightings.items);
    free(runner->is_known);
    free(runner);
}
