/* Reading a recording, and streaming its trace. */
#pragma once

#include "base/observer.h"
#include "store/event.h"
#include "store/recording.h"

/*
 * Loads everything but the events, and checks that every id is in range. A trace that was cut short
 * opens up to its last whole chunk, with a gap, and with counts taken from its events. The path
 * "-" is standard input.
 */
MUST_CHECK struct error *recording_load(const char *path, struct recording **result);

/* The same from a regular file's descriptor, which stays the caller's. `name` is for messages. */
MUST_CHECK struct error *recording_load_descriptor(int descriptor, const char *name,
                                                   struct recording **result);

/* The numbers of a loaded trace's threads are below this. 0 if the recording is no trace. */
uint32_t trace_thread_count(const struct recording *recording);

/* Fails unless the recording, which was loaded from `path`, is a trace. */
MUST_CHECK struct error *trace_require(const char *path, const struct recording *recording);

/* A cursor over the events of a trace, in bounded memory. */
struct trace_cursor;

#define ALL_THREADS NO_ID

/*
 * `recording` was loaded from `path` and outlives the cursor. Several cursors may be open. They
 * read the file that was loaded, even if `path` has been replaced, and check each event's ids. One
 * thread's cursor decodes only that thread's events. In a trace that was cut short, each thread
 * that had not ended gets a last EVENT_GAP.
 */
MUST_CHECK struct error *trace_cursor_open(const char *path, const struct recording *recording,
                                           uint32_t thread, struct trace_cursor **result);

/* Points `event` at the next event, valid until the next call, or at NULL after the last. */
MUST_CHECK struct error *trace_cursor_next(struct trace_cursor *cursor, const struct event **event);

/*
 * After an EVENT_BLOCK: reads up to `room` further blocks of the same thread and module at once,
 * without the stack depths among them, and gives their number. That may be 0 at any time.
 */
uint32_t trace_cursor_next_blocks(struct trace_cursor *cursor, uint32_t *blocks, uint32_t room);

/* The same with the depths, for `room` of which `stacks` has room. One may follow the last block.
 */
uint32_t trace_cursor_next_with_depths(struct trace_cursor *cursor, uint32_t *blocks, uint32_t room,
                                       struct stack_sample *stacks, uint32_t *stack_count);

/* Tells the observer how much of its events the cursor has read. */
void trace_cursor_report(const struct trace_cursor *cursor, const struct observer *observer,
                         const char *step);

void trace_cursor_free(struct trace_cursor *cursor);
DEFINE_AUTO(trace_cursor, trace_cursor_free)
