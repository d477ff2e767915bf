/* One run: the request to a server, the wait, and what the probes saw. */
#include "fuzz/executor.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/sites.h"

static struct error *server_is_gone(const struct executor *executor)
{
    return error_new(ERROR_SYSTEM, "the fork server in %s has ended", executor->launch.program);
}

struct error *executor_request(struct executor *executor, enum server_kind kind,
                               enum fork_request request)
{
    uint8_t byte = request;
    executor->kind = kind;
    executor->child = 0;
    map_free(&executor->ends);
    if (TEMP_FAILURE_RETRY(write(executor->servers[kind].request, &byte, 1)) != 1)
        return server_is_gone(executor);
    return NULL;
}

struct error *executor_begin(struct executor *executor, enum server_kind kind)
{
    const int *streams = executor->options.record.launch.streams;
    lseek(streams ? streams[0] : STDIN_FILENO, 0, SEEK_SET);
    TRY(executor_request(executor, kind, FORK_RUN));
    executor->is_running = true;
    return NULL;
}

struct error *executor_find_child(struct executor *executor)
{
    if (executor->child)
        return NULL;
    /* A server that is followed gets nowhere unless we serve its stops. */
    struct pollfd reply = {.fd = executor->servers[executor->kind].reply, .events = POLLIN};
    while (executor->is_followed && !reply.revents)
        TRY(supervisor_serve(&executor->supervisor, &reply, 1, 0));
    int32_t pid;
    if (TEMP_FAILURE_RETRY(read(reply.fd, &pid, sizeof(pid))) != sizeof(pid))
        return server_is_gone(executor);
    errno = -pid;
    if (pid < 0)
        return error_errno("the fork server in %s cannot fork", executor->launch.program);
    executor->child = pid;
    return NULL;
}

struct error *executor_number_features(struct executor *executor)
{
    const __auto_type modules = &executor->session.modules.list;
    uint32_t before = executor->feature_count;
    while (executor->first_features.count < modules->count) {
        uint64_t sites = modules->items[executor->first_features.count]->plan->sites.count;
        uint64_t total =
            executor->feature_count + sites * (executor->options.counts ? OUTCOMES : 1);
        if (total > INT32_MAX)
            return error_new(ERROR_LIMIT, "more than %d blocks to fuzz", INT32_MAX);
        TRY(ARRAY_PUSH(executor->first_features, executor->feature_count));
        executor->feature_count = (uint32_t)total;
    }
    if (executor->is_known && before == executor->feature_count)
        return NULL;
    bool *is_known = realloc(executor->is_known, executor->feature_count + 1UL);
    if (!is_known)
        return error_no_memory();
    memset(is_known + before, 0, executor->feature_count - before);
    executor->is_known = is_known;
    return NULL;
}

struct error *executor_collect(struct executor *executor)
{
    struct collector *collector = &executor->session.collector;
    TRY(supervisor_take_hits(&executor->supervisor));
    if (executor->options.follows_all)
        TRY(executor_number_features(executor));
    executor->hits.count = 0;
    ARRAY_FOR(fresh, collector->fresh) {
        uint64_t count = session_take_counter(&executor->session, *fresh);
        uint32_t index =
            executor->options.counts ? fresh->site * OUTCOMES + fresh->outcome : fresh->site;
        if (count && fresh->module < executor->first_features.count)
            TRY(ARRAY_PUSH(
                executor->hits,
                (struct feature_hit){executor->first_features.items[fresh->module] + index,
                                     (uint32_t)MIN(count, UINT32_MAX)}));
    }
    collector->fresh.count = 0;
    collector_forget_ended(collector);
    return NULL;
}

static bool is_server(const struct executor *executor, pid_t pid)
{
    return pid == executor->servers[SERVER_QUICK].pid || pid == executor->servers[SERVER_FULL].pid;
}

/* Otherwise their hits would be missed, or go to a later input. */
static struct error *await_orphans(struct executor *executor, double deadline)
{
    for (;;) {
        bool has_orphans = false, is_late = deadline && clock_seconds() >= deadline;
        ARRAY_FOR(thread, executor->supervisor.threads) {
            pid_t pid = (*thread)->process->pid;
            has_orphans |= !is_server(executor, pid) && !(is_late && kill(pid, SIGKILL) < 0);
        }
        if (!has_orphans)
            return NULL;
        TRY(supervisor_serve(&executor->supervisor, NULL, 0, is_late ? 0 : deadline));
    }
}

static struct error *end_run(struct executor *executor, double deadline)
{
    executor->is_running = false;
    executor->wait_status = (int)map_get(&executor->ends, (uint64_t)executor->child);
    if (executor->options.follows_all)
        TRY(await_orphans(executor, deadline));
    if (!executor->is_followed && WIFSIGNALED(executor->wait_status))
        ARRAY_FOR(module, executor->session.modules.list)
            (*module)->tally.has_unseen_stops = true;
    return executor_collect(executor);
}

struct error *executor_wait(struct executor *executor, double deadline, int watched)
{
    struct pollfd source = {.fd = watched};
    while (executor->is_running) {
        bool must_return = source.revents || (deadline && clock_seconds() >= deadline);
        if (executor->ends.count || must_return)
            TRY(executor_find_child(executor));
        if (map_get(&executor->ends, (uint64_t)executor->child) != NO_ID)
            return end_run(executor, deadline);
        if (must_return)
            break;
        TRY(supervisor_serve(&executor->supervisor, &source, 1, deadline));
    }
    return NULL;
}

struct error *executor_kill(struct executor *executor)
{
    if (!executor->is_running)
        return NULL;
    TRY(executor_find_child(executor));
    if (map_get(&executor->ends, (uint64_t)executor->child) == NO_ID)
        kill(executor->child, SIGKILL);
    while (map_get(&executor->ends, (uint64_t)executor->child) == NO_ID)
        TRY(supervisor_serve(&executor->supervisor, NULL, 0, 0));
    return end_run(executor, clock_seconds());
}

struct error *executor_set_armed(struct executor *executor, uint32_t feature, bool is_armed)
{
    uint32_t module = executor->first_features.count - 1;
    while (executor->first_features.items[module] > feature)
        module--;
    uint32_t site = feature - executor->first_features.items[module];
    struct memory memory = {executor->quick_space->memory, executor->servers[SERVER_QUICK].pid};
    ARRAY_FOR(placement, executor->quick_space->placements)
        if (placement->engine && placement->module->id == module && !executor->options.counts &&
            memory.tid)
            TRY((is_armed ? sites_rearm : sites_disarm)(memory, placement, site));
    return NULL;
}

void executor_learn(struct executor *executor, uint32_t feature)
{
    if (!executor->is_known[feature])
        error_discard(executor_set_armed(executor, feature, false));
    executor->is_known[feature] = true;
}

struct error *executor_summarise(struct executor *executor, struct recording **recording)
{
    *recording = executor->session.recording;
    return session_derive(&executor->session, 0, false);
}
