/* Runs a decoder over a perf.data, a second time if the first showed new blocks. */
#include "hwtrace/decode.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "cfg/analyse.h"
#include "cfg/details.h"
#include "hwtrace/formats.h"

enum {
    MISFITS_MAX = 10
};

static void decoding_free(struct decoding *decoding)
{
    tasks_free(&decoding->tasks);
    files_free(&decoding->files);
    path_free(&decoding->path);
}

static struct error *check_options(const struct decode_options *options)
{
    struct stat status;
    if (options->symfs && stat(options->symfs, &status))
        return error_errno("cannot use --symfs %s", options->symfs);
    if (options->symfs && !S_ISDIR(status.st_mode))
        return error_new(ERROR_INVALID, "--symfs takes a folder, and %s is none", options->symfs);
    if (options->vmlinux && access(options->vmlinux, R_OK))
        return error_errno("cannot use --vmlinux %s", options->vmlinux);
    return NULL;
}

/* A CPU's buffer mixes threads, which only switch records and timestamps tell apart. */
static struct error *check_threads_are_known(const struct decoding *decoding)
{
    const struct perf_data *data = decoding->data;
    if (data->pt.has_time && data->has_switches)
        return NULL;
    ARRAY_FOR(stream, data->streams)
        if (stream->cpu != NO_ID && decoding->tasks.shares_cpus)
            return error_new(ERROR_FORMAT,
                             "%s has several threads in per-CPU buffers, without the %s that tell "
                             "them apart. Record with 'perf record --per-thread'%s",
                             data->name, data->pt.has_time ? "switch events" : "timestamps",
                             data->pt.has_time ? " or '--switch-events'" : "");
    return NULL;
}

/* With --per-thread, perf reports new threads and children but does not trace them. */
static uint32_t count_untraced_tasks(const struct decoding *decoding)
{
    uint32_t count = 0;
    ARRAY_FOR(stream, decoding->data->streams)
        if (stream->cpu != NO_ID)
            return 0;
    ARRAY_FOR(task, decoding->tasks.tasks)
        count += task->parent != NO_ID && decoding->tasks.tasks.items[task->parent].has_run &&
                 !task->has_run;
    return count;
}

static struct error *add_file_gaps(struct decoding *decoding)
{
    const struct perf_data *data = decoding->data;
    struct recording *recording = decoding->path.recording;
    uint32_t count_before = recording->gaps.count;
    if (data->is_cut_short)
        TRY(recording_add_gap(recording, "%s is cut short, as when perf is killed", data->name));
    if (data->lost_records)
        TRY(recording_add_gap(recording,
                              "perf lost %" PRIu64
                              " records, which may have described mappings or switches",
                              data->lost_records));
    if (data->lost_samples)
        TRY(recording_add_gap(recording, "perf lost %" PRIu64 " samples", data->lost_samples));
    if (data->truncations.count && !decoding->path.witness->is_lossy)
        TRY(recording_add_gap(recording, "the trace buffer was truncated"));
    if (count_untraced_tasks(decoding))
        TRY(recording_add_gap(recording,
                              "%" PRIu32 " of the program's threads or children were not traced, "
                              "as 'perf record --per-thread' does not follow them",
                              count_untraced_tasks(decoding)));
    if (data->is_snapshot)
        TRY(recording_add_gap(
            recording, "the trace consists of snapshots, and what ran outside them is missing"));
    if (data->pt.can_pause)
        TRY(recording_add_gap(recording, "what ran while aux-action paused the trace is missing"));
    if (*perf_text(data, data->address_filter))
        TRY(recording_add_gap(recording, "code outside the address filter '%s' was not traced",
                              perf_text(data, data->address_filter)));
    decoding->path.witness->is_lossy |= recording->gaps.count > count_before;
    return NULL;
}

/* `decoding` has its data and the caller's part of its path. */
static struct error *run_decoding(struct decoding *decoding, const struct decode_options *options)
{
    const struct perf_data *data = decoding->data;
    struct path *path = &decoding->path;
    decoding->files = (struct files){
        .data = data, .code = &path->code, .symfs = options->symfs, .vmlinux = options->vmlinux};
    decoding->progress.observer = path->observer = options->observer;
    path->module_globs = options->module_globs;
    path->module_glob_count = options->module_glob_count;
    ARRAY_FOR(stream, data->streams)
        ARRAY_FOR(piece, stream->pieces)
            decoding->progress.total += piece->size;
    path->witness->packets.bytes = decoding->progress.total;

    TRY(tasks_build(data, &decoding->tasks));
    TRY(check_threads_are_known(decoding));
    TRY(data->kind == TRACE_PT ? pt_decode(decoding, options->counts_packets)
                               : bts_decode(decoding));
    ARRAY_FOR(task, decoding->tasks.tasks)
        if (task->thread != NO_ID) /* perf does not record how a thread ended */
            TRY(path_end_thread(path, task->thread, task->has_exited ? 0 : THREAD_STILL_RUNNING));
    path->witness->has_threads = path->threads.count > decoding->process_count;
    TRY(add_file_gaps(decoding));
    return path_finish(path);
}

static void warn_of_unchecked_files(const struct decoding *decoding)
{
    ARRAY_FOR(file, decoding->files.found) {
        const struct image *image =
            file->image == NO_ID ? NULL : &decoding->path.code.images.items[file->image];
        if (image && file->is_unchecked && image->has_run)
            observer_notice(decoding->path.observer,
                            "%s has no build id for %s, so %s is taken to be the file that ran. "
                            "'perf record --buildid-mmap' records the ids",
                            decoding->data->name, file->name, image->path);
    }
}

/* BTS cannot tell a signal from a misfit. The blocks of another build would all be false. */
static struct error *check_files_fit(const struct decoding *decoding)
{
    ARRAY_FOR(file, decoding->files.found) {
        const struct image *image =
            file->image == NO_ID ? NULL : &decoding->path.code.images.items[file->image];
        if (image && file->is_unchecked && image->module != NO_ID && image->misfits > MISFITS_MAX &&
            decoding->data->kind == TRACE_PT)
            return error_new(
                ERROR_FORMAT,
                "%s does not fit the trace in %" PRIu32 " places, so it is not the %s that ran, "
                "for which %s has no build id. Give the right file with --symfs, or choose "
                "other modules with -m",
                image->path, image->misfits, file->name, decoding->data->name);
    }
    return NULL;
}

static const char *engine_of(const struct perf_data *data)
{
    return data->kind == TRACE_PT ? "pt" : "bts";
}

/* The program is known where a -- parts it from perf's options. Its arguments may hold secrets. */
static struct error *start_recording(const struct perf_data *data, enum mode mode,
                                     struct recording **recording)
{
    TRY(recording_new(mode, engine_of(data), recording));
    bool is_command = false;
    ARRAY_FOR(word, data->command) {
        if (is_command)
            return recording_add_word(*recording, perf_text(data, *word));
        is_command = strcmp(perf_text(data, *word), "--") == 0;
    }
    return NULL;
}

/* Gives `next` the modules that the last pass found, with a block at each surprise. */
static struct error *carry_modules_over(const struct decoding *decoding, struct recording *next)
{
    struct recording *first = decoding->path.recording;
    for (uint32_t id = 0; id < first->modules.count; id++) {
        struct module *module = &first->modules.items[id];
        AUTO_FREE address_array starts = {0};
        ARRAY_FOR(surprise, decoding->path.witness->surprises)
            if (surprise->module == id)
                TRY(ARRAY_PUSH(starts, surprise->address));
        AUTO(graph) graph = NULL;
        ARRAY_FOR(image, decoding->path.code.images)
            if (starts.count && !graph && image->module == id) {
                TRY(analyse_binary_with_starts(image->binary, &starts, decoding->path.observer,
                                               &graph));
                TRY(graph_add_details(graph, image->binary));
            }
        TRY(recording_add_module(next, module->path, &module->identity,
                                 graph ? TAKE(graph) : TAKE(module->graph)));
    }
    return NULL;
}

/* Decodes again from the start. The witness keeps the first pass's surprises. */
static struct error *decode_again(struct decoding *first, const struct decode_options *options,
                                  struct writer *writer, struct recording **recording)
{
    AUTO(recording) next = NULL;
    TRY(start_recording(first->data, (*recording)->mode, &next));
    TRY(carry_modules_over(first, next));
    decoding_free(first);
    AUTO_FREE struct witness witness = {0};
    CLEANUP(decoding_free)
    struct decoding decoding = {
        .data = first->data,
        .path = {.recording = next, .writer = writer, .adds_modules = true, .witness = &witness}};
    struct decode_options quiet = *options;
    quiet.counts_packets = false;
    TRY(run_decoding(&decoding, &quiet));
    recording_free(*recording);
    *recording = TAKE(next);
    return NULL;
}

static struct error *check_something_ran(const struct decoding *decoding)
{
    const struct recording *recording = decoding->path.recording;
    if (recording_count_covered(recording) || decoding->path.witness->surprises.count ||
        (recording->modules.count && recording_is_complete(recording)))
        return NULL;
    if (!recording->modules.count && decoding->path.module_glob_count &&
        decoding->path.witness->instructions)
        return error_new(ERROR_NOT_FOUND, "no module that matches -m %s could be decoded in %s",
                         decoding->path.module_globs[0], decoding->data->name);
    return error_new(ERROR_NOT_FOUND, "nothing in %s could be decoded%s", decoding->data->name,
                     recording->gaps.count ? ", and no recording was written"
                                           : ": its trace holds no branches");
}

/* What has gone into a pipe or a device cannot be taken back for a second pass. */
static bool can_start_over(const char *output)
{
    struct stat status;
    return stat(output, &status) || S_ISREG(status.st_mode);
}

struct error *decode_to_file(const struct decode_options *options, enum mode mode,
                             const char *output, struct recording **recording,
                             struct witness *witness)
{
    TRY(check_options(options));
    AUTO(perf_data) data = NULL;
    AUTO(writer) writer = NULL;
    TRY(perf_data_open(options->input, &data));
    TRY(writer_open(output, &writer));
    TRY(start_recording(data, mode, recording));
    bool is_writing = mode == MODE_TRACE && can_start_over(output);
    CLEANUP(decoding_free)
    struct decoding decoding = {.data = data,
                                .path = {.recording = *recording,
                                         .writer = is_writing ? writer : NULL,
                                         .adds_modules = true,
                                         .witness = witness}};
    TRY(run_decoding(&decoding, options));
    TRY(check_files_fit(&decoding));
    TRY(check_something_ran(&decoding));
    warn_of_unchecked_files(&decoding);
    if (witness->surprises.count && is_writing) {
        writer_free(TAKE(writer));
        TRY(writer_open(output, &writer));
    }
    if (witness->surprises.count || (mode == MODE_TRACE && !is_writing))
        TRY(decode_again(&decoding, options, mode == MODE_TRACE ? writer : NULL, recording));
    return writer_finish(writer, *recording);
}

struct error *decode_into(const struct decode_options *options, struct recording *recording,
                          struct witness *witness)
{
    TRY(check_options(options));
    AUTO(perf_data) data = NULL;
    TRY(perf_data_open(options->input, &data));
    free(recording->engine);
    if (!(recording->engine = strdup(engine_of(data))))
        return error_no_memory();
    CLEANUP(decoding_free)
    struct decoding decoding = {.data = data, .path = {.recording = recording, .witness = witness}};
    TRY(run_decoding(&decoding, options));
    TRY(check_files_fit(&decoding));
    warn_of_unchecked_files(&decoding);
    return NULL;
}
