/* Writing a recording, at once or as a trace arrives. */
#pragma once

#include <sys/types.h>

#include "store/event.h"
#include "store/recording.h"

struct writer;

/* Fails now if `path` cannot be written. What is at `path` stays until writer_finish(). */
MUST_CHECK struct error *writer_open(const char *path, struct writer **result);

/* Writes straight to the descriptor, which stays the caller's. `name` is for messages. */
MUST_CHECK struct error *writer_open_descriptor(int descriptor, const char *name,
                                                struct writer **result);

/* Gives the file to another user, as under sudo. Does nothing to a device or a pipe. */
MUST_CHECK struct error *writer_set_owner(struct writer *writer, uid_t user, gid_t group);

/*
 * Appends to the trace, in bounded memory. `recording` is the one that will be finished: its mode,
 * its command and each module are written before the first event that needs them, so that a trace
 * that is cut short still opens. From the first event on, the file is visible as PATH.partial.
 */
MUST_CHECK struct error *writer_add_event(struct writer *writer, const struct recording *recording,
                                          const struct event *event);

/* Writes the events that are buffered, so that a kill cannot lose them. Call it when idle. */
MUST_CHECK struct error *writer_flush(struct writer *writer, const struct recording *recording);

/* Writes the results, and puts the file at its path atomically. */
MUST_CHECK struct error *writer_finish(struct writer *writer, const struct recording *recording);

/* The same for a writer that was given no events: a trace is saved as its counts. */
MUST_CHECK struct error *writer_finish_as_counts(struct writer *writer,
                                                 const struct recording *recording);

/* Discards an unfinished file. Only if writing failed does PATH.partial stay. */
void writer_free(struct writer *writer);
DEFINE_AUTO(writer, writer_free)

/* Opens, finishes and frees a writer. A trace is saved as its counts. */
MUST_CHECK struct error *recording_save(const struct recording *recording, const char *path);
