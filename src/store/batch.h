/*
 * The events that wait to be written. They leave sorted by thread, so that finely interleaved
 * threads compress as well as one does, and a reader can pick one thread out. Those of the thread
 * that came first are encoded at once, and only the others are queued.
 */
#pragma once

#include "base/map.h"
#include "store/event_codec.h"

struct waiting_event {
    uint32_t module, block; /* NO_ID and an index into `others`, if it is no block */
    uint32_t next;          /* of the same thread, or NO_ID */
};

struct waiting_run {
    uint32_t thread, first, last;
};

/* A zeroed batch is empty. */
struct batch {
    uint32_t count; /* of all events */
    uint32_t first_thread;
    ARRAY(struct waiting_event) events;
    ARRAY(struct event) others;
    ARRAY(struct waiting_run) runs; /* by first event */
    struct map run_of_thread;
    uint32_t latest_run;
    struct run_encoder encoder;
    struct buffer encoded;
};

MUST_CHECK struct error *batch_add(struct batch *batch, const struct event *event);

MUST_CHECK struct error *batch_add_blocks(struct batch *batch, const struct block_run *run);

/* Writes a list of threads and their events as two chunks, and empties the batch. */
MUST_CHECK struct error *batch_write(struct batch *batch, struct chunk_writer *writer);

void batch_free(struct batch *batch);
