/* Brings up an executor: the probes, the target and its two fork servers. */
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "fuzz/executor.h"
#include "fuzz/startup.h"
#include "record/arming.h"
#include "record/rendezvous.h"
#include "record/space.h"

enum {
    /* The stub's pipes lie above what a program expects to be its own first descriptors. */
    FIRST_STUB_DESCRIPTOR = 190,
};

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

static struct error *launch_with_pipes(struct executor *executor, struct fork_settings *settings)
{
    struct error *error = NULL;
    for (int kind = 0; kind < SERVERS; kind++) {
        struct server *server = &executor->servers[kind];
        error = error ?: make_pipe(1, &server->request, &settings->pipes[kind].request);
        error = error ?: make_pipe(0, &server->reply, &settings->pipes[kind].reply);
    }
    error = error ?: launch_fork(&executor->options.record.launch, &executor->launch);
    for (int kind = 0; kind < SERVERS; kind++) {
        close(settings->pipes[kind].request);
        close(settings->pipes[kind].reply);
    }
    return error;
}

/* A fuzzer's map is laid out once, so what a glob means must be known by now. */
static struct error *check_rules(const struct executor *executor)
{
    ARRAY_FOR(rule, executor->session.selection.rules)
        if (rule->given && !rule->has_matched && !executor->options.follows_all)
            return error_new(ERROR_NOT_FOUND,
                             "-m %s matches no file that is loaded when the fork server starts. "
                             "Give the path of a file, or a later --start",
                             rule->given);
    return NULL;
}

/* What was disarmed to speed up the start must be there for the full server. */
static struct error *take_startup(struct executor *executor, const struct thread *thread)
{
    struct session *session = &executor->session;
    TRY(selection_enrol_named(&session->selection, &session->modules));
    TRY(check_rules(executor));
    TRY(arming_prepare_all(&executor->supervisor));
    TRY(executor_number_features(executor));
    TRY(space_new(thread_space(thread), &executor->quick_space));
    executor->quick_space->memory = memory_open(thread->tid);
    TRY(executor_collect(executor));
    ARRAY_FOR(hit, executor->hits)
        TRY(executor_set_armed(executor, hit->feature, true));
    return NULL;
}

static struct error *start_servers(struct executor *executor, struct fork_settings settings)
{
    struct supervisor *supervisor = &executor->supervisor;
    struct thread *thread;
    executor->servers[SERVER_QUICK].pid = executor->launch.pid;
    TRY(startup_reach(supervisor, &executor->launch, executor->options.start, &thread));
    TRY(take_startup(executor, thread));
    TRY(startup_plant_server(supervisor, thread, executor->launch.program, settings));
    /* Following a run costs a few stops, which is much for a fuzzer. */
    executor->is_followed = executor->options.follows_all ||
                            thread_space(thread)->has_breakpoints ||
                            startup_may_map_more(&executor->session, thread_space(thread));
    rendezvous_end(supervisor, thread, executor->is_followed);

    TRY(executor_request(executor, SERVER_QUICK, FORK_SERVE));
    TRY(executor_find_child(executor));
    executor->servers[SERVER_FULL].pid = executor->child;
    return NULL;
}

static void note_end(void *context, struct report report)
{
    struct executor *executor = context;
    for (struct server *server = executor->servers; server < executor->servers + SERVERS; server++)
        server->pid = server->pid == report.tid ? 0 : server->pid;
    error_discard(map_put(&executor->ends, (uint64_t)report.tid, (uint32_t)report.status));
}

struct error *executor_new(const struct executor_options *options, struct executor **result)
{
    AUTO(executor) executor = NULL;
    TRY(ALLOCATE(executor, 1));
    executor->options = *options;
    executor->options.record.mode = MODE_HIT;
    executor->servers[SERVER_QUICK] = executor->servers[SERVER_FULL] = (struct server){0, -1, -1};
    struct fork_settings settings = {.pipes = {{-1, -1}, {-1, -1}}};
    TRY(launch_with_pipes(executor, &settings));
    TRY(session_open(&executor->session, &executor->options.record,
                     options->counts ? USE_FUZZING_WITH_COUNTS : USE_FUZZING));
    TRY(supervisor_open(&executor->supervisor, &executor->session));
    executor->supervisor.on_end = note_end;
    executor->supervisor.context = executor;
    TRY(session_select(&executor->session, executor->launch.program));
    TRY(start_servers(executor, settings));
    *result = TAKE(executor);
    return NULL;
}

void executor_free(struct executor *executor)
{
    error_discard(executor_kill(executor));
    struct server *servers = executor->servers;
    for (int kind = 0; kind < SERVERS; kind++) {
        close_descriptor(&servers[kind].request);
        close_descriptor(&servers[kind].reply);
        if (servers[kind].pid > 0)
            kill(servers[kind].pid, SIGKILL);
    }
    while ((servers[SERVER_QUICK].pid > 0 || servers[SERVER_FULL].pid > 0) &&
           !error_discard(supervisor_serve(&executor->supervisor, NULL, 0, 0)))
        continue;
    if (executor->supervisor.session)
        supervisor_leave(&executor->supervisor);
    launch_free(&executor->launch);
    supervisor_close(&executor->supervisor);
    space_drop(executor->quick_space);
    session_release(&executor->session);
    map_free(&executor->ends);
    free(executor->first_features.items);
    free(executor->hits.items);
    free(executor->is_known);
    free(executor);
}
