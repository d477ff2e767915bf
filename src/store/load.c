/* Reading a recording's chunks in their order, and making do with a trace that was cut short. */
#include "store/load.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "store/partial.h"
#include "store/recording_codec.h"
#include "store/trace_index.h"
#include "store/trace_walk.h"

static struct error *read_done(struct chunk_reader *reader)
{
    struct reader contents;
    TRY(chunk_expect(reader, TAG_DONE, &contents));
    if (read_u64(&contents) != reader->chain || contents.failed)
        return chunk_damaged(reader, "shows that others are missing or out of order");
    if (reader->offset != reader->file_size)
        return error_new(ERROR_FORMAT, "other bytes follow its end. To join recordings, use "
                                       "'ucov merge'");
    return NULL;
}

static struct error *read_body(struct chunk_reader *reader, struct recording *recording)
{
    for (;;) {
        TRY(chunk_next(reader));
        if (reader->tag == TAG_MODULE)
            TRY(module_read(reader, recording));
        else if (reader->tag == TAG_THREADS && recording->trace)
            TRY(trace_index_add_batch(recording->trace, reader));
        else if (reader->tag == TAG_RESULTS)
            break;
        else
            return chunk_unexpected(reader);
    }
    TRY(results_read(reader, recording));
    return read_done(reader);
}

/* Any block may have run, or run again, in the part that is missing. */
static void forget_results(struct module *module)
{
    for (uint32_t block = 0; block < module->graph->blocks.count; block++) {
        module->states[block] = STATE_UNKNOWN;
        module->counts[block] = 0;
        if (module->graph->blocks.items[block].end == END_BRANCH)
            module->taken[block] = module->not_taken[block] = COUNT_UNKNOWN;
    }
}

static struct error *count_blocks(void *recording, const struct block_run *run)
{
    struct module *module = &((struct recording *)recording)->modules.items[run->module];
    for (uint32_t index = 0; index < run->count; index++)
        if (!module->counts[run->blocks[index]]++)
            module->states[run->blocks[index]] = STATE_AT_LEAST;
    return NULL;
}

static struct error *note_end(void *recording, const struct event *event)
{
    struct thread_span *span =
        trace_index_find(((struct recording *)recording)->trace, event->thread);
    if (span && event->kind == EVENT_THREAD_END)
        span->lacks_end = false;
    return NULL;
}

static struct error *count_events(const char *name, struct recording *recording)
{
    ARRAY_FOR(module, recording->modules)
        forget_results(module);
    ARRAY_FOR(span, recording->trace->spans)
        span->lacks_end = true;
    TRY(trace_walk(name, recording, ALL_THREADS,
                   &(struct trace_visitor){count_blocks, note_end, .context = recording}));
    return recording_add_gap(recording, "the trace was cut short, and its end is missing");
}

static struct error *read_recording(struct chunk_reader *reader, int descriptor,
                                    struct recording **recording)
{
    TRY(chunk_reader_open(reader, descriptor, RECORDING_MAGIC));
    TRY(head_read(reader, recording));
    if ((*recording)->mode == MODE_TRACE)
        TRY(trace_index_new(descriptor, &(*recording)->trace));
    return read_body(reader, *recording);
}

struct error *recording_load_descriptor(int descriptor, const char *name, struct recording **result)
{
    CLEANUP(chunk_reader_free) struct chunk_reader reader = {0};
    AUTO(recording) recording = NULL;
    struct error *error = read_recording(&reader, descriptor, &recording);
    if (error && !(reader.is_cut_short && recording && recording->trace))
        return error_wrap(error, "cannot read %s", name);
    if (error_discard(error))
        TRY(count_events(name, recording));
    *result = TAKE(recording);
    return NULL;
}

static struct error *explain_missing(const char *path)
{
    int number = errno;
    char partial[PATH_MAX];
    bool has_partial = number == ENOENT &&
                       snprintf(partial, sizeof(partial), "%s" PARTIAL_SUFFIX, path) < PATH_MAX &&
                       access(partial, F_OK) == 0;
    errno = number;
    if (has_partial)
        return error_errno("an unfinished trace is in %s, but cannot open %s", partial, path);
    return error_errno("cannot open %s", path);
}

struct error *recording_load(const char *path, struct recording **result)
{
    AUTO_CLOSE int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                       : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) < 0)
        return explain_missing(path);
    if (S_ISREG(status.st_mode))
        return recording_load_descriptor(descriptor, path, result);

    /* A trace is read more than once, which a pipe does not allow. */
    AUTO_CLOSE int copy = memfd_create("recording", MFD_CLOEXEC);
    if (copy < 0)
        return error_errno("cannot read %s", path);
    TRY(file_copy_stream(descriptor, copy, RECORDING_MAGIC, path));
    return recording_load_descriptor(copy, path, result);
}
