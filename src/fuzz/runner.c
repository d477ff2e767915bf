/* One run: the request to a server, the wait, and what the probes saw. */
#include "fuzz/runner.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "fuzz/servers.h"

static struct error *server_is_gone(const struct runner *runner)
{
    return error_new(ERROR_SYSTEM, "the fork server in %s has ended", runner->session.program);
}

struct error *servers_request(struct runner *runner, enum server_kind kind,
                              enum fork_request request)
{
    uint8_t byte = request;
    runner->kind = kind;
    runner->child = 0;
    if (TEMP_FAILURE_RETRY(write(runner->servers[kind].request, &byte, 1)) != 1)
        return server_is_gone(runner);
    return NULL;
}

struct error *runner_begin(struct runner *runner, enum server_kind kind)
{
    const int *streams = runner->options.trace.streams;
    lseek(streams ? streams[0] : STDIN_FILENO, 0, SEEK_SET);
    TRY(servers_request(runner, kind, FORK_RUN));
    runner->is_running = true;
    return NULL;
}

struct error *runner_find_child(struct runner *runner)
{
    if (runner->child)
        return NULL;
    int32_t pid;
    if (TEMP_FAILURE_RETRY(read(runner->servers[runner->kind].reply, &pid, sizeof(pid))) !=
        sizeof(pid))
        return server_is_gone(runner);
    errno = -pid;
    if (pid < 0)
        return error_errno("the fork server in %s cannot fork", runner->session.program);
    runner->child = pid;
    return NULL;
}

static void disarm_child(struct runner *runner)
{
    struct ring *ring = &runner->channel.requests;
    unsigned long end = ring_end(ring);
    for (const struct site_message *request; (request = ring_peek(ring, end)); ring_pop(ring)) {
        struct runner_module *module = &runner->modules.items[request->module];
        const uint64_t *hits = module->probes->module->tally.hits[request->site];
        if (!runner->child || !(hits[OUTCOME_PLAIN] || hits[OUTCOME_TAKEN]))
            continue;
        if (!module->child.probes || module->child.descriptor < 0)
            memory_open(&module->child, module->probes, runner->child, false);
        memory_restore(&module->child, request->site);
    }
}

struct error *servers_collect(struct runner *runner)
{
    runner->child = 0;
    disarm_child(runner);
    ARRAY_FOR(module, runner->modules)
        memory_close(&module->child);

    runner->sightings.count = 0;
    struct ring *ring = &runner->channel.events;
    unsigned long end = ring_end(ring);
    for (const struct site_message *first; (first = ring_peek(ring, end)); ring_pop(ring)) {
        const struct runner_module *module = &runner->modules.items[first->module];
        struct tally *tally = &module->probes->module->tally;
        uint64_t count =
            __atomic_exchange_n(&tally->hits[first->site][first->outcome], 0, __ATOMIC_RELAXED);
        tally->own_hits[first->site][first->outcome] += count;
        uint32_t index =
            runner->options.counts ? first->site * OUTCOMES + first->outcome : first->site;
        TRY(ARRAY_PUSH(runner->sightings, (struct sighting){module->first_feature + index,
                                                            (uint32_t)MIN(count, UINT32_MAX)}));
    }
    return NULL;
}

struct error *servers_wait(struct runner *runner, double deadline, int watched, bool *has_changed)
{
    struct pollfd sources[] = {
        {.fd = runner->child_signals, .events = POLLIN},
        {.fd = runner->channel.requests.descriptor, .events = POLLIN},
        {.fd = watched},
    };
    for (*has_changed = false; !*has_changed;) {
        int ready =
            poll(sources, LENGTH_OF(sources), deadline ? clock_milliseconds_until(deadline) : -1);
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready < 0)
            return error_errno("cannot wait for the target");
        TRY(runner_find_child(runner));
        struct signalfd_siginfo signal;
        if (sources[0].revents && read(runner->child_signals, &signal, sizeof(signal)) > 0)
            *has_changed = waitpid(runner->child, &runner->wait_status, WNOHANG) == runner->child;
        if (!*has_changed && (sources[2].revents || (deadline && clock_seconds() >= deadline)))
            break;
        if (!*has_changed && sources[1].revents)
            disarm_child(runner);
    }
    return NULL;
}

struct error *runner_wait(struct runner *runner, double deadline, int watched)
{
    bool has_ended = false;
    if (runner->is_running)
        TRY(servers_wait(runner, deadline, watched, &has_ended));
    if (!has_ended)
        return NULL;
    runner->is_running = false;
    pid_t child = runner->child;
    if (WIFSIGNALED(runner->wait_status))
        ARRAY_FOR(module, runner->session.modules.list)
            (*module)->tally.has_unseen_stops = true;
    TRY(servers_collect(runner));
    runner->child = child;
    return NULL;
}

struct error *runner_kill(struct runner *runner)
{
    if (!runner->is_running)
        return NULL;
    TRY(runner_find_child(runner));
    kill(runner->child, SIGKILL);
    return runner_wait(runner, 0, -1);
}

struct runner_module *servers_module_of(const struct runner *runner, uint32_t feature)
{
    struct runner_module *module = &runner->modules.items[runner->modules.count - 1];
    while (module->first_feature > feature)
        module--;
    return module;
}

void runner_learn(struct runner *runner, uint32_t feature)
{
    if (runner->is_known[feature])
        return;
    runner->is_known[feature] = true;
    struct runner_module *module = servers_module_of(runner, feature);
    if (!runner->options.counts)
        memory_restore(&module->quick, feature - module->first_feature);
}

struct error *runner_summarise(struct runner *runner, struct recording **recording)
{
    *recording = runner->session.recording;
    if (runner->channel.state->lost_events)
        TRY(recording_add_gap(*recording, "first hits were lost because the buffer was full"));
    TRY(arming_finish(&runner->arming));
    ARRAY_FOR(traced, runner->session.modules.list) {
        struct tally total = (*traced)->tally;
        total.hits = total.own_hits;
        uint32_t contradiction;
        TRY(tally_derive(&total, 0, &(*recording)->modules.items[(*traced)->id], &contradiction));
    }
    return NULL;
}
