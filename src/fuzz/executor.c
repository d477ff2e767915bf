/* Plays the fuzzer's part towards the server, and serves the stops of the run meanwhile. */
#include "fuzz/executor.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/clock.h"

static struct error *plant_server(struct executor *executor, int socket)
{
    struct startup *startup = &executor->startup;
    struct registers registers;
    TRY(runs_rearm(startup->thread));
    TRY(tracee_get_registers(startup->thread->tid, &registers));
    struct fork_settings settings = {
        .resume = registers_pointer(&registers), .request = socket, .reply = socket};
    CLEANUP(remote_end) struct remote remote = {0};
    TRY(supervisor_begin_calls(&startup->supervisor, startup->thread, &remote));
    return startup_plant_server(startup, &remote, &settings);
}

struct error *executor_new(const struct target_options *options, struct executor **result)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot make a socket for the fork server");
    AUTO_CLOSE int ours = ends[0], low = ends[1], theirs = -1;
    TRY(descriptor_for_server(low, &theirs));
    AUTO(executor) executor = NULL;
    TRY(ALLOCATE(executor, 1));
    executor->socket = take_descriptor(&ours);
    TRY(startup_reach(&executor->startup, options, &theirs, 1));
    TRY(plant_server(executor, theirs));
    *result = TAKE(executor);
    return NULL;
}

/* Waits for all processes but the server and the `spared`, and kills them at `deadline`. */
static struct error *await_orphans(struct executor *executor, double deadline,
                                   const struct map *spared)
{
    struct supervisor *supervisor = &executor->startup.supervisor;
    for (;;) {
        bool has_orphans = false, is_late = deadline && clock_seconds() >= deadline;
        ARRAY_FOR(thread, supervisor->threads) {
            pid_t pid = (*thread)->process->pid;
            if (pid != executor->startup.server && map_get(spared, (uint64_t)pid) == NO_ID)
                has_orphans |= !(is_late && kill(pid, SIGKILL) < 0);
        }
        if (!has_orphans)
            return NULL;
        TRY(supervisor_serve(supervisor, NULL, 0, is_late ? 0 : deadline));
    }
}

void executor_free(struct executor *executor)
{
    if (executor->startup.server)
        error_free(await_orphans(executor, clock_seconds(), &(struct map){0}));
    startup_release(&executor->startup);
    close_descriptor(&executor->socket);
    free(executor);
}

static struct error *server_is_gone(const struct executor *executor)
{
    return error_new(ERROR_SYSTEM, "the fork server in %s has ended",
                     executor->startup.launch.program);
}

static struct error *take_word(struct executor *executor)
{
    int32_t word;
    if (TEMP_FAILURE_RETRY(read(executor->socket, &word, sizeof(word))) != sizeof(word))
        return server_is_gone(executor);
    errno = -word;
    if (word < 0)
        return error_errno("the fork server in %s cannot fork", executor->startup.launch.program);
    executor->is_running = !executor->child;
    *(executor->child ? &executor->wait_status : &executor->child) = word;
    return NULL;
}

/* The id of a process that we still follow cannot be another's yet. */
static struct error *await_status(struct executor *executor, double deadline, const int watched[2],
                                  bool *was_killed)
{
    struct supervisor *supervisor = &executor->startup.supervisor;
    struct pollfd sources[] = {
        {executor->socket, POLLIN, 0}, {watched[0], 0, 0}, {watched[1], 0, 0}};
    for (bool is_late = false; executor->is_running;) {
        TRY(supervisor_serve(supervisor, sources, is_late ? 1 : LENGTH_OF(sources),
                             is_late ? 0 : deadline));
        if (sources[0].revents)
            TRY(take_word(executor));
        is_late |=
            sources[1].revents || sources[2].revents || (deadline && clock_seconds() >= deadline);
        ARRAY_FOR(thread, supervisor->threads)
            if (is_late && !*was_killed && (*thread)->process->pid == executor->child)
                *was_killed = kill(executor->child, SIGKILL) == 0;
    }
    return NULL;
}

struct error *executor_run(struct executor *executor, double deadline, const int watched[2],
                           bool *was_killed)
{
    struct startup *startup = &executor->startup;
    const int *streams = startup->options.record.launch.streams;
    lseek(streams ? streams[0] : STDIN_FILENO, 0, SEEK_SET);
    executor->child = 0;
    executor->is_running = true;
    *was_killed = false;
    CLEANUP(map_free) struct map earlier = {0};
    ARRAY_FOR(thread, startup->supervisor.threads)
        TRY(map_put(&earlier, (uint64_t)(*thread)->process->pid, 0));
    if (send(executor->socket, &(uint32_t){0}, sizeof(uint32_t), MSG_NOSIGNAL) < 0)
        return server_is_gone(executor);
    TRY(await_status(executor, deadline, watched, was_killed));
    /* Otherwise the hits of its children would be missed, or go to a later input. */
    if (startup->options.follows_all)
        TRY(await_orphans(executor, deadline, &(struct map){0}));
    else if (*was_killed)
        TRY(await_orphans(executor, clock_seconds(), &earlier));
    return runs_take_results(&startup->supervisor, &startup->start);
}

struct error *executor_idle(struct executor *executor, struct pollfd *sources, unsigned count)
{
    TRY(supervisor_serve(&executor->startup.supervisor, sources, count, 0));
    return executor->startup.session.command_pid ? NULL : server_is_gone(executor);
}
