/* One run: the request to a server, the wait, and what the probes saw. */
#include "fuzz/executor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "fuzz/servers.h"

static struct error *server_is_gone(const struct executor *executor)
{
    return error_new(ERROR_SYSTEM, "the fork server in %s has ended", executor->session.program);
}

struct error *servers_request(struct executor *executor, enum server_kind kind,
                              enum fork_request request)
{
    uint8_t byte = request;
    executor->kind = kind;
    executor->child = 0;
    if (TEMP_FAILURE_RETRY(write(executor->servers[kind].request, &byte, 1)) != 1)
        return server_is_gone(executor);
    return NULL;
}

struct error *executor_begin(struct executor *executor, enum server_kind kind)
{
    const int *streams = executor->options.record.launch.streams;
    lseek(streams ? streams[0] : STDIN_FILENO, 0, SEEK_SET);
    TRY(servers_request(executor, kind, FORK_RUN));
    executor->is_running = true;
    return NULL;
}

struct error *executor_find_child(struct executor *executor)
{
    if (executor->child)
        return NULL;
    int32_t pid;
    if (TEMP_FAILURE_RETRY(read(executor->servers[executor->kind].reply, &pid, sizeof(pid))) !=
        sizeof(pid))
        return server_is_gone(executor);
    errno = -pid;
    if (pid < 0)
        return error_errno("the fork server in %s cannot fork", executor->session.program);
    executor->child = pid;
    return NULL;
}

static void disarm_child(struct executor *executor)
{
    struct ring *ring = &executor->channel.requests;
    unsigned long end = ring_end(ring);
    for (const struct site_message *request; (request = ring_peek(ring, end)); ring_pop(ring)) {
        struct executor_module *module = &executor->modules.items[request->module];
        const uint64_t *hits = module->probes->module->tally.hits[request->site];
        if (!executor->child || !(hits[OUTCOME_PLAIN] || hits[OUTCOME_TAKEN]))
            continue;
        if (!module->child.probes || module->child.descriptor < 0)
            memory_open(&module->child, module->probes, executor->child, false);
        memory_restore(&module->child, request->site);
    }
}

struct error *servers_collect(struct executor *executor)
{
    executor->child = 0;
    disarm_child(executor);
    ARRAY_FOR(module, executor->modules)
        memory_close(&module->child);

    executor->sightings.count = 0;
    struct ring *ring = &executor->channel.events;
    unsigned long end = ring_end(ring);
    for (const struct site_message *first; (first = ring_peek(ring, end)); ring_pop(ring)) {
        const struct executor_module *module = &executor->modules.items[first->module];
        struct tally *tally = &module->probes->module->tally;
        uint64_t count =
            __atomic_exchange_n(&tally->hits[first->site][first->outcome], 0, __ATOMIC_RELAXED);
        tally->own_hits[first->site][first->outcome] += count;
        uint32_t index =
            executor->options.counts ? first->site * OUTCOMES + first->outcome : first->site;
        TRY(ARRAY_PUSH(executor->sightings, (struct sighting){module->first_feature + index,
                                                              (uint32_t)MIN(count, UINT32_MAX)}));
    }
    return NULL;
}

struct error *servers_wait(struct executor *executor, double deadline, int watched,
                           bool *has_changed)
{
    struct pollfd sources[] = {
        {.fd = executor->child_signals, .events = POLLIN},
        {.fd = executor->channel.requests.descriptor, .events = POLLIN},
        {.fd = watched},
    };
    for (*has_changed = false; !*has_changed;) {
        int ready =
            poll(sources, LENGTH_OF(sources), deadline ? clock_milliseconds_until(deadline) : -1);
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready < 0)
            return error_errno("cannot wait for the target");
        TRY(executor_find_child(executor));
        struct signalfd_siginfo signal;
        if (sources[0].revents && read(executor->child_signals, &signal, sizeof(signal)) > 0)
            *has_changed =
                waitpid(executor->child, &executor->wait_status, WNOHANG) == executor->child;
        if (!*has_changed && (sources[2].revents || (deadline && clock_seconds() >= deadline)))
            break;
        if (!*has_changed && sources[1].revents)
            disarm_child(executor);
    }
    return NULL;
}

/* A child of ours that is no server, or 0. */
static pid_t find_orphan(const struct executor *executor)
{
    AUTO_FREE struct buffer list = {0};
    if (error_discard(file_read("/proc/thread-self/children", &list)))
        return 0;
    put_string(&list, "");
    if (error_discard(buffer_check(&list)))
        return 0;
    char *at = (char *)list.bytes;
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10));)
        if (pid != executor->servers[SERVER_QUICK].pid && pid != executor->servers[SERVER_FULL].pid)
            return pid;
    return 0;
}

/* Otherwise their hits would be missed, or go to a later input. Tells if any had to be killed. */
static bool await_orphans(const struct executor *executor, double deadline)
{
    bool has_killed = false;
    for (pid_t orphan; (orphan = find_orphan(executor));) {
        if (waitpid(orphan, NULL, WNOHANG | __WALL) != 0)
            continue;
        if (clock_seconds() >= deadline) {
            has_killed = true;
            if (kill(orphan, SIGKILL) < 0)
                break;
        }
        poll(NULL, 0, 1);
    }
    return has_killed;
}

struct error *executor_wait(struct executor *executor, double deadline, int watched)
{
    bool has_ended = false;
    if (executor->is_running)
        TRY(servers_wait(executor, deadline, watched, &has_ended));
    if (!has_ended)
        return NULL;
    executor->is_running = false;
    pid_t child = executor->child;
    bool is_cut_short = executor->options.awaits_orphans && await_orphans(executor, deadline);
    if (is_cut_short || WIFSIGNALED(executor->wait_status))
        ARRAY_FOR(module, executor->session.modules.list)
            (*module)->tally.has_unseen_stops = true;
    TRY(servers_collect(executor));
    executor->child = child;
    return NULL;
}

struct error *executor_kill(struct executor *executor)
{
    if (!executor->is_running)
        return NULL;
    TRY(executor_find_child(executor));
    kill(executor->child, SIGKILL);
    return executor_wait(executor, 0, -1);
}

struct executor_module *servers_module_of(const struct executor *executor, uint32_t feature)
{
    struct executor_module *module = &executor->modules.items[executor->modules.count - 1];
    while (module->first_feature > feature)
        module--;
    return module;
}

void executor_learn(struct executor *executor, uint32_t feature)
{
    if (executor->is_known[feature])
        return;
    executor->is_known[feature] = true;
    struct executor_module *module = servers_module_of(executor, feature);
    if (!executor->options.counts)
        memory_restore(&module->quick, feature - module->first_feature);
}

struct error *executor_summarise(struct executor *executor, struct recording **recording)
{
    *recording = executor->session.recording;
    if (executor->channel.state->lost_events)
        TRY(recording_add_gap(*recording, "first hits were lost because the buffer was full"));
    TRY(arming_finish(&executor->arming));
    ARRAY_FOR(traced, executor->session.modules.list) {
        struct tally total = (*traced)->tally;
        total.hits = total.own_hits;
        uint32_t contradiction;
        TRY(tally_derive(&total, 0, &(*recording)->modules.items[(*traced)->id], &contradiction));
    }
    return NULL;
}
