/* Brings up an executor: the probes, the target and its two fork servers. */
#include "fuzz/servers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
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
    struct executor *executor = context;
    bool has_changed;
    executor->child = pid;
    TRY(servers_wait(executor, 0, -1, &has_changed));
    *status = executor->wait_status;
    return NULL;
}

/* Files must be armed before they are loaded, so a trial run finds those that the globs mean. */
static struct error *find_libraries(struct executor *executor)
{
    struct session *session = &executor->session;
    CLEANUP(launch_abandon) struct launch launch = {0};
    CLEANUP(startup_release)
    struct startup startup = {.session = session, .memory = -1, .wait = wait_plainly};
    TRY(launch_fork(&session->options->launch, session->program, NULL, &launch));
    TRY(startup_reach(&startup, &launch, executor->options.start));
    TRY(modules_select_mapped(&session->modules, startup.pid));
    ARRAY_FOR(pattern, session->modules.patterns)
        if (!pattern->has_matched)
            return error_new(ERROR_NOT_FOUND,
                             "-m %s matches no file that is loaded when the fork server starts. "
                             "Give its path, or a later --start",
                             pattern->glob);
    return NULL;
}

static struct error *number_features(struct executor *executor)
{
    ARRAY_FOR(traced, executor->session.modules.list) {
        TRY(ARRAY_PUSH(executor->modules,
                       (struct executor_module){.first_feature = executor->feature_count}));
        uint64_t total = executor->feature_count + (uint64_t)(*traced)->plan->sites.count *
                                                       (executor->options.counts ? OUTCOMES : 1);
        if (total > INT32_MAX / FIRST_HIT_BYTES)
            return error_new(ERROR_LIMIT, "more than %d blocks to fuzz",
                             INT32_MAX / FIRST_HIT_BYTES);
        executor->feature_count = (uint32_t)total;
    }
    return ALLOCATE(executor->is_known, executor->feature_count);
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

static struct error *launch_with_pipes(struct executor *executor, struct fork_settings *settings,
                                       struct launch *launch)
{
    struct error *error = NULL;
    for (int kind = 0; kind < SERVERS; kind++) {
        struct server *server = &executor->servers[kind];
        error = error ?: make_pipe(1, &server->request, &settings->pipes[kind].request);
        error = error ?: make_pipe(0, &server->reply, &settings->pipes[kind].reply);
    }
    error = error ?: arming_launch(&executor->arming, launch);
    for (int kind = 0; kind < SERVERS; kind++) {
        close(settings->pipes[kind].request);
        close(settings->pipes[kind].reply);
    }
    return error;
}

/* What was disarmed to speed up the start must be there for the full server. */
static struct error *rearm(struct executor *executor, pid_t pid)
{
    TRY(servers_collect(executor));
    ARRAY_FOR(module, executor->modules)
        memory_open(&module->quick, module->probes, pid, true);
    if (executor->options.counts)
        return NULL;
    ARRAY_FOR(sighting, executor->sightings) {
        struct executor_module *module = servers_module_of(executor, sighting->feature);
        if (module->quick.descriptor >= 0 &&
            !memory_rearm(&module->quick, sighting->feature - module->first_feature))
            return error_errno("cannot arm %s", module->probes->module->path);
    }
    return NULL;
}

static struct error *start_servers(struct executor *executor)
{
    struct fork_settings settings = {.pipes = {{-1, -1}, {-1, -1}}};
    CLEANUP(launch_abandon) struct launch launch = {0};
    CLEANUP(startup_release)
    struct startup startup = {
        .session = &executor->session, .memory = -1, .wait = wait_and_disarm, .context = executor};
    TRY(launch_with_pipes(executor, &settings, &launch));
    TRY(arming_start(&executor->arming, launch.pid));
    for (uint32_t id = 0; id < executor->modules.count; id++)
        executor->modules.items[id].probes = executor->arming.armed.items[id].probes;
    TRY(startup_reach(&startup, &launch, executor->options.start));
    TRY(rearm(executor, launch.pid));
    TRY(startup_plant_server(&startup, settings));
    executor->servers[SERVER_QUICK].pid = launch.pid;

    TRY(servers_request(executor, SERVER_QUICK, FORK_SERVE));
    TRY(executor_find_child(executor));
    executor->servers[SERVER_FULL].pid = executor->child;
    return NULL;
}

/* The target starts with the mask as it was before. An ignored SIGCHLD would hide its status. */
static struct error *watch_children(struct executor *executor)
{
    signal(SIGCHLD, SIG_DFL);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &executor->signal_mask);
    executor->options.record.launch.signal_mask = &executor->signal_mask;
    executor->child_signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    return executor->child_signals < 0 ? error_errno("cannot wait for the target") : NULL;
}

struct error *executor_new(const struct executor_options *options, struct executor **result)
{
    AUTO(executor) executor = NULL;
    TRY(ALLOCATE(executor, 1));
    executor->options = *options;
    executor->options.record.mode = MODE_HIT;
    executor->servers[SERVER_QUICK] = executor->servers[SERVER_FULL] = (struct server){0, -1, -1};
    TRY(watch_children(executor));
    /* Nothing reports where a run crashed, so a block's probe comes as early as it can. */
    TRY(session_init(&executor->session, &executor->options.record, "bpf",
                     options->counts ? PLAN_DENSE : PLAN_FIRST_SAFE));
    if (modules_expect_more(&executor->session.modules))
        TRY(find_libraries(executor));
    TRY(number_features(executor));

    TRY(channel_open(&executor->channel, (size_t)(executor->feature_count + 1) * FIRST_HIT_BYTES));
    TRY(keeper_start(&executor->keeper, &executor->channel));
    executor->arming = (struct arming){
        .session = &executor->session,
        .channel = &executor->channel,
        .keeper = &executor->keeper,
        .probe_options = {.action = options->counts ? ACTION_COUNT : ACTION_COUNT_AND_ASK,
                          .lists_first_hits = true},
    };
    TRY(start_servers(executor));
    if (options->awaits_orphans && prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_errno("cannot wait for the target's children");
    *result = TAKE(executor);
    return NULL;
}

void executor_free(struct executor *executor)
{
    error_discard(executor_kill(executor));
    for (struct server *server = executor->servers; server < executor->servers + SERVERS;
         server++) {
        close_descriptor(&server->request);
        close_descriptor(&server->reply);
        if (server->pid > 0 && kill(server->pid, SIGKILL) == 0)
            TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
    }
    ARRAY_FOR(module, executor->modules) {
        memory_close(&module->quick);
        memory_close(&module->child);
    }
    arming_release(&executor->arming);
    channel_close(&executor->channel);
    keeper_stop(&executor->keeper, false);
    session_release(&executor->session);
    close_descriptor(&executor->child_signals);
    pthread_sigmask(SIG_SETMASK, &executor->signal_mask, NULL);
    free(executor->modules.items);
    free(executor->sightings.items);
    free(executor->is_known);
    free(executor);
}
