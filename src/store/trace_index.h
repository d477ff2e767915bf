/* Where a loaded trace's events are, in memory that follows its threads and not its length. */
#pragma once

#include "base/map.h"
#include "store/chunk.h"

/* The part of the file that holds a thread's events. */
struct thread_span {
    uint32_t thread;
    bool lacks_end;      /* the trace was cut short before the thread ended */
    uint64_t start, end; /* offsets of whole batches */
};

struct trace_index {
    int descriptor;
    uint32_t thread_count;
    ARRAY(struct thread_span) spans; /* by first event */
    struct map span_of_thread;
    uint64_t end; /* of the last whole batch */
};

/* One thread's part of a batch's events. */
struct batch_run {
    uint32_t thread, offset, size;
};

typedef ARRAY(struct batch_run) batch_run_array;

/* Replaces `runs` with those that the current chunk, a list of threads, names. */
MUST_CHECK struct error *runs_read(struct chunk_reader *reader, batch_run_array *runs);

/* Keeps a duplicate of the descriptor. */
MUST_CHECK struct error *trace_index_new(int descriptor, struct trace_index **result);
void trace_index_free(struct trace_index *index);

/* Notes the batch that starts with the current chunk, and moves to its last chunk. */
MUST_CHECK struct error *trace_index_add_batch(struct trace_index *index,
                                               struct chunk_reader *reader);

/* NULL if the thread has no events. */
struct thread_span *trace_index_find(const struct trace_index *index, uint32_t thread);
