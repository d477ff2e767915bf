/* Reading a recording, and streaming its trace. */
#pragma once

#include "store/event.h"
#include "store/recording.h"

/*
 * Loads everything but the events, and checks that every id is in range. A trace that was cut short
 * opens up to its last whole chunk, with a gap, and with counts taken from its events.
 */
MUST_CHECK struct error *recording_load(const char *path, struct recording **result);

/* A cursor over the events of a trace, in bounded memory. */
struct trace_cursor;

#define ALL_THREADS NO_ID

/* `recording` was loaded from `path` and outlives the cursor. Several cursors may be open. */
MUST_CHECK struct error *trace_cursor_open(const char *path, const struct recording *recording,
                                           uint32_t thread, struct trace_cursor **result);

/* Points `event` at the next event, valid until the next call, or at NULL after the last. */
MUST_CHECK struct error *trace_cursor_next(struct trace_cursor *cursor, const struct event **event);

void trace_cursor_free(struct trace_cursor *cursor);
DEFINE_AUTO(trace_cursor, trace_cursor_free)
