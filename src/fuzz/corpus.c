/* Starts the jobs, and joins their results. A supervisor takes all children, so each is a process.
 */
#include "fuzz/corpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/inputs.h"
#include "fuzz/corpus_job.h"
#include "store/load.h"
#include "store/merge.h"

enum {
    PROGRESS_MILLISECONDS = 100,
    START_MILLISECONDS = 2,
};

struct started_job {
    struct job job;
    pid_t pid;
    int pipe; /* hangs up when it has ended */
};

struct crew {
    struct shared_memory memory;
    struct job_board *board;
    ARRAY(struct started_job) jobs;
    struct map features; /* by key */
};

static void release(struct crew *crew)
{
    ARRAY_FOR(started, crew->jobs) {
        if (started->pid > 0 && waiter_owns(started->pid) && kill(started->pid, SIGKILL) == 0)
            TEMP_FAILURE_RETRY(waitpid(started->pid, NULL, 0));
        close_descriptor(&started->pipe);
        close_descriptor(&started->job.results);
        close_descriptor(&started->job.recording);
    }
    free(crew->jobs.items);
    map_free(&crew->features);
    shared_memory_release(&crew->memory);
}

/* afl-fuzz leaves one among the crashes. Any other README.txt is an input. */
static bool is_fuzzers_note(const char *path)
{
    static const char opening[] = "Command line used to find this crash:";
    AUTO_FREE struct buffer text = {0};
    return strcmp(path_file_name(path), "README.txt") == 0 &&
           !error_discard(file_read(path, &text)) && text.size >= strlen(opening) &&
           memcmp(text.bytes, opening, strlen(opening)) == 0;
}

static struct error *list_inputs(struct corpus *corpus, const char *folder)
{
    CLEANUP(string_array_free) string_array paths = {0};
    TRY(inputs_list(folder, &paths));
    TRY(ARRAY_RESERVE(corpus->inputs, paths.count));
    ARRAY_FOR(path, paths)
        if (!is_fuzzers_note(*path))
            corpus->inputs.items[corpus->inputs.count++] =
                (struct corpus_input){.path = TAKE(*path)};
    return corpus->inputs.count ? NULL : error_new(ERROR_INVALID, "%s holds no input", folder);
}

static _Noreturn void become_job(const struct job *job)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct error *error = job_run(job);
    uint32_t none = 0;
    if (error && atomic_compare_exchange_strong(&job->board->error_code, &none, error->code))
        snprintf(job->board->message, sizeof(job->board->message), "%s", error->message);
    _exit(0);
}

static struct error *start_job(struct crew *crew, struct job job)
{
    int ends[2];
    TRY(ARRAY_RESERVE(crew->jobs, 1));
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("cannot start a job");
    AUTO_CLOSE int theirs __attribute__((unused)) = ends[1]; /* only the job keeps it open */
    job.results = memfd_create("results", MFD_CLOEXEC);
    job.recording = memfd_create("recording", MFD_CLOEXEC);
    struct started_job *started = &crew->jobs.items[crew->jobs.count++];
    *started =
        (struct started_job){job, job.results < 0 || job.recording < 0 ? -1 : fork(), ends[0]};
    if (started->pid == 0)
        become_job(&job);
    return started->pid < 0 ? error_errno("cannot start a job") : NULL;
}

static bool has_ended(const struct started_job *started, int milliseconds)
{
    return poll(&(struct pollfd){.fd = started->pipe}, 1, milliseconds) > 0;
}

/* The first job analyses the modules, and the others find them in the cache. */
static struct error *run_jobs(struct crew *crew, struct job job)
{
    struct job_board *board = crew->board;
    const struct observer *observer = job.options->target.record.observer;
    TRY(start_job(crew, job));
    while (!board->started && !has_ended(crew->jobs.items, START_MILLISECONDS))
        continue;
    while (board->started && crew->jobs.count < job.job_count)
        TRY(start_job(crew, job));
    ARRAY_FOR(started, crew->jobs)
        while (!has_ended(started, PROGRESS_MILLISECONDS))
            observer_progress(observer, "running the inputs", board->done,
                              job.corpus->inputs.count);
    observer_progress(observer, "running the inputs", 1, 1);
    if (board->error_code)
        return error_new(board->error_code, "%s", board->message);
    return board->finished < job.job_count
               ? error_new(ERROR_SYSTEM, "a process that ran the inputs was killed")
               : NULL;
}

static struct error *take_features(struct crew *crew, struct reader *reader, uint32_t count,
                                   id_array *features)
{
    TRY(ARRAY_RESERVE(*features, count));
    while (features->count < count) {
        uint64_t key = read_unsigned(reader, sizeof(key));
        if (map_get(&crew->features, key) == NO_ID)
            TRY(map_put(&crew->features, key, crew->features.count));
        features->items[features->count++] = map_get(&crew->features, key);
    }
    return NULL;
}

static struct error *take_results(struct crew *crew, const struct job *job, struct corpus *corpus)
{
    char path[DESCRIPTOR_PATH_SIZE];
    descriptor_path(path, job->results);
    AUTO_FREE struct buffer results = {0};
    TRY(file_read(path, &results));
    for (struct reader reader = reader_of(results.bytes, results.size); reader_left(&reader);) {
        struct job_result result;
        memcpy(&result, read_bytes(&reader, sizeof(result)), sizeof(result));
        struct corpus_input *input = &corpus->inputs.items[result.input];
        input->size = result.size;
        input->wait_status = result.wait_status;
        input->hangs = result.hangs;
        input->place = result.place;
        TRY(take_features(crew, &reader, result.key_count, &input->features));
        put_bytes(&input->stack, read_bytes(&reader, result.stack_size), result.stack_size);
        TRY(buffer_check(&input->stack));
    }
    AUTO(recording) recording = NULL;
    TRY(recording_load_descriptor(job->recording, "the results", &recording));
    return merge_add(&corpus->recording, recording);
}

static struct error *count_additions(struct corpus *corpus)
{
    AUTO_FREE bool *is_known = NULL;
    TRY(ALLOCATE(is_known, corpus->feature_count));
    ARRAY_FOR(input, corpus->inputs) {
        ARRAY_FOR(feature, input->features) {
            input->added += !is_known[*feature];
            is_known[*feature] = true;
        }
    }
    return NULL;
}

static void warn_of_silence(const struct recording *recording, const struct observer *observer)
{
    ARRAY_FOR(module, recording->modules)
        if (!memchr(module->states, STATE_COVERED, module->graph->blocks.count))
            observer_notice(observer, "warning: no hit in %s: none of its traced code ran",
                            module->path);
}

struct error *corpus_measure(const struct corpus_options *options, struct corpus **result)
{
    const struct observer *observer = options->target.record.observer;
    AUTO(corpus) corpus = NULL;
    TRY(ALLOCATE(corpus, 1));
    TRY(list_inputs(corpus, options->folder));
    CLEANUP(release) struct crew crew = {0};
    TRY(shared_memory_create(sizeof(*crew.board), &crew.memory));
    crew.board = (struct job_board *)crew.memory.bytes;
    TRY(run_jobs(&crew, (struct job){options, corpus, crew.board,
                                     MIN(options->jobs, corpus->inputs.count), -1, -1}));
    ARRAY_FOR(started, crew.jobs)
        TRY(take_results(&crew, &started->job, corpus));
    TRY(merge_finish(corpus->recording, observer));
    corpus->feature_count = crew.features.count;
    TRY(count_additions(corpus));
    warn_of_silence(corpus->recording, observer);
    *result = TAKE(corpus);
    return NULL;
}

void corpus_free(struct corpus *corpus)
{
    ARRAY_FOR(input, corpus->inputs) {
        free(input->path);
        free(input->features.items);
        buffer_free(&input->stack);
    }
    free(corpus->inputs.items);
    if (corpus->recording)
        recording_free(corpus->recording);
    free(corpus);
}
