/* Lists the inputs and runs each. */
#include "fuzz/corpus.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/inputs.h"
#include "process/private_folder.h"

#define INPUT_NAME "input"

enum {
    INPUT_DESCRIPTOR = 180, /* out of the way of the target's own */
    /* How much longer than the time limit a fully armed run may take. */
    FULL_RUN_SLOWDOWN = 20,
};

static struct error *list_inputs(struct corpus *corpus, const char *folder)
{
    CLEANUP(string_array_free) string_array paths = {0};
    TRY(inputs_list(folder, &paths));
    TRY(ARRAY_RESERVE(corpus->inputs, paths.count));
    ARRAY_FOR(path, paths)
        corpus->inputs.items[corpus->inputs.count++] = (struct corpus_input){.path = TAKE(*path)};
    return NULL;
}

/* Programs such as xz refuse a symbolic link, remove their input, or write next to it. */
static struct error *make_input_folder(struct corpus *corpus, const struct record_options *options)
{
    AUTO_CLOSE int folder = -1;
    TRY(private_folder_open(&folder));
    AUTO_CLOSE int top = openat(folder, ".", O_DIRECTORY | O_CLOEXEC);
    TRY(launch_user_give(top, options->launch.user, "a file"));
    corpus->input_folder = fcntl(folder, F_DUPFD, INPUT_DESCRIPTOR);
    return corpus->input_folder < 0 ? error_errno("cannot make a folder for the inputs") : NULL;
}

/* The input lies in memory, so that nothing is left on disk and no input is changed. */
static struct error *prepare_command(struct corpus *corpus, const struct record_options *options)
{
    corpus->input_file = memfd_create(INPUT_NAME, MFD_CLOEXEC);
    corpus->streams[1] = corpus->streams[2] = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (corpus->input_file < 0 || corpus->streams[1] < 0)
        return error_errno("cannot make a file for the inputs");
    corpus->streams[0] = corpus->input_file;
    char path[64] = "";
    if (inputs_are_named(options->launch.command)) {
        TRY(make_input_folder(corpus, options));
        snprintf(path, sizeof(path), "/proc/self/fd/%d/" INPUT_NAME, corpus->input_folder);
        corpus->streams[0] = corpus->streams[1];
    }
    return inputs_fill_command(options->launch.command, path, &corpus->command);
}

/* What one run left must not change the next. */
static void remove_files(int folder)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int index = 0; index < count; index++) {
        unlinkat(folder, entries[index]->d_name, 0);
        free(entries[index]);
    }
    free(entries);
}

static struct error *write_input(struct corpus *corpus, const struct buffer *contents)
{
    if (corpus->input_folder < 0) {
        if (ftruncate(corpus->input_file, 0) < 0 || lseek(corpus->input_file, 0, SEEK_SET) < 0)
            return error_errno("cannot write the input");
        return file_write_all(corpus->input_file, contents->bytes, contents->size, "the input");
    }
    remove_files(corpus->input_folder);
    AUTO_CLOSE int file =
        openat(corpus->input_folder, INPUT_NAME, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0644);
    if (file < 0)
        return error_errno("cannot write the input");
    TRY(launch_user_give(file, corpus->executor->options.record.launch.user, "a file"));
    return file_write_all(file, contents->bytes, contents->size, "the input");
}

static struct error *run_input(struct corpus *corpus, const struct buffer *contents,
                               enum server_kind kind, double seconds, bool *hangs)
{
    TRY(write_input(corpus, contents));
    TRY(executor_begin(corpus->executor, kind));
    TRY(executor_wait(corpus->executor, clock_seconds() + seconds, -1));
    *hangs = corpus->executor->is_running;
    return executor_kill(corpus->executor);
}

static void learn(struct executor *executor, struct corpus_input *input)
{
    ARRAY_FOR(hit, executor->hits) {
        input->added += !executor->is_known[hit->feature];
        executor_learn(executor, hit->feature);
    }
}

static struct error *measure_input(struct corpus *corpus, const struct corpus_options *options,
                                   struct corpus_input *input)
{
    struct executor *executor = corpus->executor;
    AUTO_FREE struct buffer contents = {0};
    TRY(file_read(input->path, &contents));
    input->size = contents.size;
    /* New blocks take traps, which must not make an input count as a hang. */
    for (uint32_t before = NO_ID; before == NO_ID || (input->hangs && input->added > before);) {
        before = input->added;
        TRY(run_input(corpus, &contents, SERVER_QUICK, options->seconds, &input->hangs));
        learn(executor, input);
    }
    input->wait_status = executor->wait_status;
    if (!options->minimizes)
        return NULL;

    bool is_cut_short;
    TRY(run_input(corpus, &contents, SERVER_FULL,
                  options->seconds * (input->hangs ? 2 : FULL_RUN_SLOWDOWN), &is_cut_short));
    learn(executor, input);
    ARRAY_FOR(hit, executor->hits)
        TRY(ARRAY_PUSH(input->features, hit->feature));
    return NULL;
}

struct error *corpus_measure(const struct corpus_options *options, struct corpus **result)
{
    AUTO(corpus) corpus = NULL;
    TRY(ALLOCATE(corpus, 1));
    corpus->input_file = corpus->input_folder = corpus->streams[1] = -1;
    TRY(list_inputs(corpus, options->folder));
    TRY(prepare_command(corpus, &options->executor.record));
    struct executor_options executor = options->executor;
    executor.record.launch.command = corpus->command.items;
    executor.record.launch.streams = corpus->streams;
    executor.follows_all = true;
    TRY(executor_new(&executor, &corpus->executor));

    for (uint32_t index = 0; index < corpus->inputs.count; index++) {
        TRY(measure_input(corpus, options, &corpus->inputs.items[index]));
        observer_progress(executor.record.observer, "running the inputs", index + 1,
                          corpus->inputs.count);
    }
    TRY(executor_summarise(corpus->executor, &corpus->recording));
    session_warn_of_silence(&corpus->executor->session);
    *result = TAKE(corpus);
    return NULL;
}

void corpus_free(struct corpus *corpus)
{
    if (corpus->executor)
        executor_free(corpus->executor);
    ARRAY_FOR(input, corpus->inputs) {
        free(input->path);
        free(input->features.items);
    }
    free(corpus->inputs.items);
    string_array_free(&corpus->command);
    close_descriptor(&corpus->input_file);
    close_descriptor(&corpus->input_folder);
    close_descriptor(&corpus->streams[1]);
    free(corpus);
}
