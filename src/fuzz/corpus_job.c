/* Puts each input in place, runs it, and writes down what it reached. */
#include "fuzz/corpus_job.h"

#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "fuzz/crash_stack.h"
#include "fuzz/executor.h"
#include "fuzz/input_place.h"
#include "fuzz/totals.h"
#include "store/writer.h"

/* What a probe may cost a run, for each block that it reaches. */
#define PROBE_SECONDS 100e-6

struct worker {
    const struct job *job;
    struct input_place place;
    struct executor *executor;
    struct recording *total;
    struct map listed; /* the keys that were written */
    struct job_result result;
    struct buffer stack;
};

static void release(struct worker *worker)
{
    if (worker->executor)
        executor_free(worker->executor);
    if (worker->total)
        recording_free(worker->total);
    input_place_release(&worker->place);
    map_free(&worker->listed);
    buffer_free(&worker->stack);
}

/* Only the end of the process that the server started is the result of a run. */
static void note_crash(void *context, const struct thread *thread)
{
    struct worker *worker = context;
    struct thread_status status;
    if (worker->stack.size || error_discard(thread_status_read(thread->process->pid, &status)) ||
        status.parent != worker->executor->startup.server)
        return;
    crash_stack_read(thread, &worker->stack, &worker->result.place);
}

static struct error *start(struct worker *worker)
{
    const struct job *job = worker->job;
    struct target_options target = job->options->target;
    target.record.mode = MODE_HIT;
    target.follows_all = true;
    if (job->board->started)
        target.record.observer = NULL;
    TRY(input_place_open(&worker->place, &target));
    /* The program may read an input on its way to the starting point. */
    TRY(input_place_put(&worker->place, job->corpus->inputs.items[0].path, &worker->result.size));
    TRY(executor_new(&target, &worker->executor));
    struct startup *startup = &worker->executor->startup;
    startup->supervisor.on_crash = note_crash;
    startup->supervisor.context = worker;
    job->board->started++;
    return totals_add(&worker->total, executor_results(worker->executor), &(bool){false});
}

/* A key names a block in every job: a part of its module's hash, and its id. */
static struct error *list_keys(struct worker *worker, struct buffer *keys, uint32_t *reached)
{
    *reached = 0;
    ARRAY_FOR(module, executor_results(worker->executor)->modules) {
        uint32_t hash;
        memcpy(&hash, module->identity.content_hash, sizeof(hash));
        for (uint32_t block = 0; block < module->graph->blocks.count; block++) {
            uint64_t key = (uint64_t)hash << 32 | block;
            if (!state_is_covered(module->states[block]))
                continue;
            ++*reached;
            if (worker->job->options->minimizes || map_get(&worker->listed, key) == NO_ID) {
                put_bytes(keys, &key, sizeof(key));
                TRY(map_put(&worker->listed, key, 0));
            }
        }
    }
    return totals_add(&worker->total, executor_results(worker->executor), &(bool){false});
}

static struct error *run_once(struct worker *worker, double seconds, struct buffer *keys,
                              uint32_t *reached)
{
    struct job_result *result = &worker->result;
    bool was_killed;
    worker->stack.size = 0;
    TRY(input_place_put(&worker->place, worker->job->corpus->inputs.items[result->input].path,
                        &result->size));
    TRY(executor_run(worker->executor, clock_seconds() + seconds, (int[]){-1, -1}, &was_killed));
    result->wait_status = worker->executor->wait_status;
    result->hangs = was_killed && WIFSIGNALED(result->wait_status);
    return list_keys(worker, keys, reached);
}

static struct error *measure_input(struct worker *worker, uint32_t input)
{
    const struct job *job = worker->job;
    struct job_result *result = &worker->result;
    AUTO_FREE struct buffer keys = {0};
    uint32_t reached;
    *result = (struct job_result){.input = input};
    /* The traps of probes must not make an input count as a hang. */
    for (double seconds = job->options->seconds;;) {
        TRY(run_once(worker, seconds, &keys, &reached));
        double fair = job->options->seconds + reached * PROBE_SECONDS;
        if (!result->hangs || strcmp(worker->total->engine, "detour") == 0 || fair < seconds * 1.1)
            break;
        seconds = fair;
        keys.size = job->options->minimizes ? 0 : keys.size;
    }
    result->key_count = (uint32_t)(keys.size / sizeof(uint64_t));
    result->stack_size = (uint32_t)worker->stack.size;
    put_bytes(&keys, worker->stack.bytes, worker->stack.size);
    TRY(buffer_check(&keys));
    TRY(file_write_all(job->results, result, sizeof(*result), "the results"));
    return file_write_all(job->results, keys.bytes, keys.size, "the results");
}

/* A rule may have matched in any job, so the last one tells of those that did not. */
static void advise(struct worker *worker)
{
    struct job_board *board = worker->job->board;
    struct startup *startup = &worker->executor->startup;
    __auto_type rules = &startup->session.selection.rules;
    for (uint32_t index = 0; index < rules->count && index < JOB_RULES_MAX; index++)
        if (rules->items[index].has_matched)
            board->has_matched[index] = true;
    if (++board->finished < worker->job->job_count)
        return;
    for (uint32_t index = 0; index < rules->count && index < JOB_RULES_MAX; index++)
        rules->items[index].has_matched = board->has_matched[index];
    startup->options.record.observer = worker->job->options->target.record.observer;
    selection_advise(&startup->session.selection);
}

struct error *job_run(const struct job *job)
{
    CLEANUP(release) struct worker worker = {.job = job};
    TRY(start(&worker));
    for (uint32_t input;
         !job->board->error_code && (input = job->board->next++) < job->corpus->inputs.count;
         job->board->done++)
        TRY(measure_input(&worker, input));
    AUTO(writer) writer = NULL;
    TRY(writer_open_descriptor(job->recording, "the results", &writer));
    TRY(writer_finish(writer, worker.total));
    advise(&worker);
    return NULL;
}
