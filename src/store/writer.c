/* The order of a recording's chunks, and their way to the disk. */
#include "store/writer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "store/batch.h"
#include "store/partial.h"
#include "store/recording_codec.h"
#include "store/rescue.h"

/* Batches start small and double, so that a run that is killed early still leaves events. */
enum {
    FIRST_BATCH_EVENTS = 1 << 10,
    QUEUED_EVENTS_MAX = 1 << 15,
};

struct writer {
    struct output_file file;
    struct chunk_writer chunks;
    uint64_t chain;
    id_array block_counts; /* of the modules that were written */
    struct batch *batch;   /* once there is an event */
    uint32_t batch_limit;
    off_t written;
    struct error *move_cause; /* why the file is not where it was asked for */
    char *head_engine;        /* once the head is written */
    bool is_partial, has_failed, may_move;
};

/* Takes the file, even on failure. */
static struct error *start_writer(struct output_file *file, struct writer **result)
{
    struct writer *writer = calloc(1, sizeof(*writer));
    if (!writer) {
        output_file_close(file);
        return error_no_memory();
    }
    writer->file = *file;
    writer->batch_limit = FIRST_BATCH_EVENTS;
    *result = writer;
    return NULL;
}

struct error *writer_open(const char *path, struct writer **result)
{
    struct output_file file = {0};
    TRY(output_file_create(path, &file));
    return start_writer(&file, result);
}

struct error *writer_open_like(const struct writer *model, const char *path, struct writer **result)
{
    struct output_file file = {0};
    struct error *error = output_file_copy(&model->file, 0, path, COPY_ALIKE, &file);
    if (!error)
        return start_writer(&file, result);
    output_file_close(&file);
    return error;
}

struct error *writer_open_descriptor(int descriptor, const char *name, struct writer **result)
{
    AUTO_CLOSE int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (duplicate < 0)
        return error_errno("cannot write %s", name);
    struct output_file file = {.path = strdup(name), .is_published = true};
    if (!file.path)
        return error_no_memory();
    file.descriptor = take_descriptor(&duplicate);
    return start_writer(&file, result);
}

struct error *writer_set_owner(struct writer *writer, uid_t user, gid_t group)
{
    if (!writer->file.is_published && !writer->file.is_replacement &&
        fchown(writer->file.descriptor, user, group) < 0)
        return error_errno("cannot give %s to user %u", writer->file.path, user);
    return NULL;
}

void writer_allow_moving(struct writer *writer)
{
    writer->may_move = true;
}

const char *writer_moved_to(const struct writer *writer, const char **cause)
{
    *cause = writer->move_cause ? writer->move_cause->message : NULL;
    return writer->move_cause ? writer->file.path : NULL;
}

static void close_file(struct writer *writer)
{
    if (writer->is_partial)
        partial_close(&writer->file, writer->has_failed);
    else
        output_file_close(&writer->file);
}

/* Consumes `error` if the step that gave it can be done in another folder. */
static struct error *move_after(struct writer *writer, struct error *error, struct rescue step)
{
    struct output_file copy = {0};
    step.written = writer->written;
    if (!error || !writer->may_move || writer->file.is_published ||
        !rescue_file(&writer->file, &step, &copy))
        return error;
    close_file(writer);
    writer->file = copy;
    writer->is_partial = writer->is_partial && partial_claim(&writer->file);
    if (writer->move_cause)
        error_free(error);
    else
        writer->move_cause = error;
    return NULL;
}

static struct error *append(struct writer *writer, const struct buffer *bytes)
{
    struct error *error =
        file_write_all(writer->file.descriptor, bytes->bytes, bytes->size, writer->file.path);
    TRY(move_after(writer, error, (struct rescue){.bytes = bytes->bytes, .size = bytes->size}));
    writer->written += (off_t)bytes->size;
    return NULL;
}

static struct error *publish(struct writer *writer)
{
    struct error *error =
        writer->is_partial ? partial_publish(&writer->file) : output_file_publish(&writer->file);
    return move_after(writer, error, (struct rescue){.publishes = true});
}

static struct error *write_chunks(struct writer *writer)
{
    struct buffer *out = &writer->chunks.out;
    TRY(buffer_check(out));
    writer->chain = chunk_chain(writer->chain, out->bytes, out->size);
    TRY(append(writer, out));
    out->size = 0;
    return NULL;
}

static struct error *write_head(struct writer *writer, const struct recording *recording,
                                enum mode mode)
{
    AUTO_FREE struct buffer header = {0};
    put_file_header(&header, RECORDING_MAGIC);
    TRY(buffer_check(&header));
    TRY(append(writer, &header));
    writer->head_engine = strdup(recording->engine);
    if (!writer->head_engine)
        return error_no_memory();
    return head_write(&writer->chunks, recording, mode);
}

/* Writes the head, the modules and the events that are not in the file yet. */
static struct error *catch_up(struct writer *writer, const struct recording *recording,
                              enum mode mode)
{
    if (writer->has_failed)
        return error_new(ERROR_INVALID, "cannot write %s after an earlier error",
                         writer->file.path);
    if (!writer->head_engine)
        TRY(write_head(writer, recording, mode));
    while (writer->block_counts.count < recording->modules.count) {
        const struct module *module = &recording->modules.items[writer->block_counts.count];
        TRY(ARRAY_PUSH(writer->block_counts, module->graph->blocks.count));
        TRY(module_write(&writer->chunks, module));
        TRY(write_chunks(writer));
    }
    if (writer->batch)
        TRY(batch_write(writer->batch, &writer->chunks));
    return write_chunks(writer);
}

/* After an error the file may end in half a chunk, so nothing more can be added. */
static struct error *note_failure(struct writer *writer, struct error *error)
{
    if (!error)
        return NULL;
    writer->has_failed = true;
    if (!writer->is_partial)
        return error;
    return error_wrap(error, "the trace so far stays in %s", writer->file.temporary_path);
}

struct error *writer_flush(struct writer *writer, const struct recording *recording)
{
    if (!writer->batch)
        return NULL;
    TRY(note_failure(writer, catch_up(writer, recording, MODE_TRACE)));
    if (!writer->is_partial)
        writer->is_partial = partial_claim(&writer->file);
    return NULL;
}

/* `event` is the first of `count`. */
static struct error *make_room(struct writer *writer, const struct recording *recording,
                               const struct event *event, uint32_t count)
{
    if (!event_is_valid(event, recording) || recording->mode != MODE_TRACE)
        return error_new(
            ERROR_LIMIT,
            "cannot write %s: an event is out of range. A trace holds up to %u threads",
            writer->file.path, TRACE_MAX_THREADS);
    if (!writer->batch) {
        TRY(ALLOCATE(writer->batch, 1));
        TRY(writer_flush(writer, recording));
    }
    /* A thread that comes in bulk is encoded much faster as the first of a new batch. */
    bool is_queueing = count > 1 && writer->batch->events.count >= QUEUED_EVENTS_MAX;
    if (writer->batch->count + count > writer->batch_limit || is_queueing || writer->has_failed) {
        TRY(writer_flush(writer, recording));
        writer->batch_limit = MIN(2 * writer->batch_limit, BATCH_MAX_EVENTS);
    }
    return NULL;
}

struct error *writer_add_event(struct writer *writer, const struct recording *recording,
                               const struct event *event)
{
    TRY(make_room(writer, recording, event, 1));
    return note_failure(writer, batch_add(writer->batch, event));
}

struct error *writer_add_blocks(struct writer *writer, const struct recording *recording,
                                const struct block_run *run)
{
    struct event first = {EVENT_BLOCK, run->thread, run->module, .block = run->blocks[0]};
    TRY(make_room(writer, recording, &first, run->count + run->stack_count));
    return note_failure(writer, batch_add_blocks(writer->batch, run));
}

static struct error *finish(struct writer *writer, const struct recording *recording,
                            enum mode mode)
{
    TRY(catch_up(writer, recording, mode));
    for (uint32_t index = 0; index < writer->block_counts.count; index++)
        if (index >= recording->modules.count ||
            writer->block_counts.items[index] !=
                recording->modules.items[index].graph->blocks.count)
            return error_new(ERROR_INVALID, "cannot write %s: a module changed during the trace",
                             writer->file.path);
    TRY(results_write(&writer->chunks, recording));
    if (strcmp(writer->head_engine, recording->engine) != 0)
        TRY(engines_write(&writer->chunks, recording));
    TRY(write_chunks(writer));
    put_unsigned(&writer->chunks.contents, writer->chain, sizeof(writer->chain));
    TRY(chunk_write(&writer->chunks, TAG_DONE));
    TRY(write_chunks(writer));
    return publish(writer);
}

struct error *writer_finish(struct writer *writer, const struct recording *recording)
{
    return note_failure(writer, finish(writer, recording, recording->mode));
}

struct error *writer_finish_as_counts(struct writer *writer, const struct recording *recording)
{
    return note_failure(writer, finish(writer, recording, MIN(recording->mode, MODE_COUNT)));
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    close_file(writer);
    error_free(writer->move_cause);
    chunk_writer_free(&writer->chunks);
    if (writer->batch)
        batch_free(writer->batch);
    free(writer->batch);
    free(writer->head_engine);
    free(writer->block_counts.items);
    free(writer);
}

struct error *recording_save(const struct recording *recording, const char *path)
{
    AUTO(writer) writer = NULL;
    TRY(writer_open(path, &writer));
    return writer_finish_as_counts(writer, recording);
}
