/* Writing a recording, at once or as a trace arrives. */
#pragma once

#include "store/event.h"
#include "store/recording.h"

struct writer;

/* Fails now if `path` cannot be written. What is at `path` stays until writer_finish(). */
MUST_CHECK struct error *writer_open(const char *path, struct writer **result);

/*
 * Appends to the trace, in bounded memory. `recording` is the one that will be finished: its mode,
 * its command and each module are written before the first event that needs them, so that a trace
 * that is cut short still opens.
 */
MUST_CHECK struct error *writer_add_event(struct writer *writer, const struct recording *recording,
                                          const struct event *event);

/* Writes the results, and puts the file at its path atomically. */
MUST_CHECK struct error *writer_finish(struct writer *writer, const struct recording *recording);

/* Discards an unfinished file. */
void writer_free(struct writer *writer);
DEFINE_AUTO(writer, writer_free)

/* Opens, finishes and frees a writer. A trace is saved as its counts. */
MUST_CHECK struct error *recording_save(const struct recording *recording, const char *path);
