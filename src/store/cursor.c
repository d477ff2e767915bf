/* Streaming a trace's events, one batch in memory at a time. */
#include <sys/param.h>

#include "store/event_codec.h"
#include "store/load.h"
#include "store/trace_index.h"

struct trace_cursor {
    char *path;
    const struct recording *recording;
    uint32_t thread;
    struct chunk_reader chunks; /* its file ends where the wanted events do */
    batch_run_array runs;       /* the wanted ones of the current batch */
    uint32_t next_run;
    struct reader batch;
    uint32_t events_left; /* that the batch may still hold */
    bool is_in_run;
    const struct thread_span *span, *spans_end; /* that may still need their last gap */
    struct event event;
    struct run_decoder decoder;
};

uint32_t trace_thread_count(const struct recording *recording)
{
    return recording->trace ? recording->trace->thread_count : 0;
}

struct error *trace_require(const char *path, const struct recording *recording)
{
    if (!recording->trace)
        return error_new(ERROR_INVALID,
                         "%s is a %s recording, which has no order. Record with --mode trace", path,
                         mode_name(recording->mode));
    return NULL;
}

struct error *trace_cursor_open(const char *path, const struct recording *recording,
                                uint32_t thread, struct trace_cursor **result)
{
    TRY(trace_require(path, recording));
    const struct trace_index *index = recording->trace;
    AUTO(trace_cursor) cursor = NULL;
    TRY(ALLOCATE(cursor, 1));
    cursor->path = strdup(path);
    if (!cursor->path)
        return error_no_memory();
    cursor->recording = recording;
    cursor->thread = thread;
    cursor->chunks.descriptor = index->descriptor;
    cursor->span = thread == ALL_THREADS ? index->spans.items : trace_index_find(index, thread);
    if (cursor->span) {
        cursor->spans_end = cursor->span + (thread == ALL_THREADS ? index->spans.count : 1);
        cursor->chunks.offset = cursor->span->start;
        cursor->chunks.file_size = thread == ALL_THREADS ? index->end : cursor->span->end;
    }
    *result = TAKE(cursor);
    return NULL;
}

/* Moves to the next batch that has wanted runs. At the end there are none. */
static struct error *read_batch(struct trace_cursor *cursor)
{
    struct chunk_reader *chunks = &cursor->chunks;
    cursor->runs.count = cursor->next_run = 0;
    cursor->events_left = BATCH_MAX_EVENTS;
    while (!cursor->runs.count && chunks->offset < chunks->file_size) {
        TRY(chunk_skip_to(chunks, TAG_THREADS));
        TRY(runs_read(chunks, &cursor->runs));
        uint32_t kept = 0;
        ARRAY_FOR(run, cursor->runs)
            if (cursor->thread == ALL_THREADS || run->thread == cursor->thread)
                cursor->runs.items[kept++] = *run;
        cursor->runs.count = kept;
    }
    return cursor->runs.count ? chunk_expect(chunks, TAG_EVENTS, &cursor->batch) : NULL;
}

static struct error *start_run(struct trace_cursor *cursor)
{
    if (cursor->next_run == cursor->runs.count)
        TRY(read_batch(cursor));
    cursor->is_in_run = cursor->runs.count != 0;
    if (!cursor->is_in_run)
        return NULL;
    const struct batch_run *run = &cursor->runs.items[cursor->next_run++];
    struct reader batch = cursor->batch;
    read_bytes(&batch, run->offset);
    run_decoder_start(&cursor->decoder, cursor->recording, run->thread,
                      read_part(&batch, run->size));
    return NULL;
}

static const struct event *next_last_gap(struct trace_cursor *cursor)
{
    while (cursor->span != cursor->spans_end) {
        const struct thread_span *span = cursor->span++;
        cursor->event = (struct event){.kind = EVENT_GAP, .thread = span->thread};
        if (span->lacks_end)
            return &cursor->event;
    }
    return NULL;
}

static struct error *next_event(struct trace_cursor *cursor, const struct event **event)
{
    while (!cursor->is_in_run || !run_decode(&cursor->decoder, &cursor->event)) {
        if (cursor->decoder.in.failed || reader_left(&cursor->decoder.in))
            return chunk_damaged(&cursor->chunks, "has an event out of range");
        TRY(start_run(cursor));
        if (!cursor->is_in_run) {
            *event = next_last_gap(cursor);
            return NULL;
        }
    }
    if (!cursor->events_left)
        return chunk_damaged(&cursor->chunks, "has more events than the format allows");
    cursor->events_left--;
    *event = &cursor->event;
    return NULL;
}

struct error *trace_cursor_next(struct trace_cursor *cursor, const struct event **event)
{
    *event = NULL;
    struct error *error = next_event(cursor, event);
    return error ? error_wrap(error, "cannot read %s", cursor->path) : NULL;
}

/* Damage ends the blocks, and the next trace_cursor_next() reports it. */
uint32_t trace_cursor_next_blocks(struct trace_cursor *cursor, uint32_t *blocks, uint32_t room)
{
    if (!cursor->is_in_run)
        return 0;
    uint32_t count = run_decode_blocks(&cursor->decoder, blocks, MIN(room, cursor->events_left));
    cursor->events_left -= count;
    return count;
}

uint32_t trace_cursor_next_with_depths(struct trace_cursor *cursor, uint32_t *blocks, uint32_t room,
                                       struct stack_sample *stacks, uint32_t *stack_count)
{
    cursor->decoder.stacks = stacks;
    uint32_t count = trace_cursor_next_blocks(cursor, blocks, room);
    *stack_count = cursor->decoder.stack_count;
    cursor->decoder.stacks = NULL;
    cursor->decoder.stack_count = 0;
    return count;
}

void trace_cursor_report(const struct trace_cursor *cursor, const struct observer *observer,
                         const char *step)
{
    observer_progress(observer, step, cursor->chunks.start, cursor->chunks.file_size);
}

void trace_cursor_free(struct trace_cursor *cursor)
{
    if (!cursor)
        return;
    free(cursor->path);
    chunk_reader_free(&cursor->chunks);
    free(cursor->runs.items);
    free(cursor);
}
