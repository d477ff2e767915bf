/* Reading the lists of threads that come before each batch of events. */
#include "store/trace_index.h"

#include <fcntl.h>
#include <sys/param.h>

#include "store/event_codec.h"
#include "store/table.h"

struct error *runs_read(struct chunk_reader *reader, batch_run_array *runs)
{
    struct reader contents;
    TRY(chunk_contents(reader, &contents));
    uint32_t count = read_below(&contents, BATCH_MAX_EVENTS + 1);
    uint32_t offset = 0;
    uint64_t previous = 0;
    runs->count = 0;
    while (runs->count < count && !contents.failed) {
        uint32_t thread = read_id_delta(&contents, &previous, TRACE_MAX_THREADS);
        uint32_t size = read_below(&contents, CHUNK_MAX_SIZE - offset + 1);
        TRY(ARRAY_PUSH(*runs, (struct batch_run){thread, offset, size}));
        offset += size;
    }
    return contents.failed ? chunk_damaged(reader, "has a value out of range") : NULL;
}

struct error *trace_index_new(int descriptor, struct trace_index **result)
{
    AUTO_CLOSE int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (duplicate < 0)
        return error_errno("it cannot be kept open");
    *result = calloc(1, sizeof(**result));
    if (!*result)
        return error_no_memory();
    (*result)->descriptor = take_descriptor(&duplicate);
    return NULL;
}

void trace_index_free(struct trace_index *index)
{
    if (!index)
        return;
    close(index->descriptor);
    free(index->spans.items);
    map_free(&index->span_of_thread);
    free(index);
}

struct thread_span *trace_index_find(const struct trace_index *index, uint32_t thread)
{
    uint32_t span = map_get(&index->span_of_thread, thread);
    return span == NO_ID ? NULL : &index->spans.items[span];
}

struct error *trace_index_add_batch(struct trace_index *index, struct chunk_reader *reader)
{
    uint64_t start = reader->start;
    AUTO_FREE batch_run_array runs = {0};
    TRY(runs_read(reader, &runs));
    TRY(chunk_next(reader));
    if (reader->tag != TAG_EVENTS)
        return chunk_unexpected(reader);
    index->end = reader->offset;
    ARRAY_FOR(run, runs) {
        struct thread_span *span = trace_index_find(index, run->thread);
        if (span) {
            span->end = index->end;
            continue;
        }
        TRY(ARRAY_PUSH(index->spans, (struct thread_span){run->thread, false, start, index->end}));
        TRY(map_put(&index->span_of_thread, run->thread, index->spans.count - 1));
        index->thread_count = MAX(index->thread_count, run->thread + 1);
    }
    return NULL;
}
