/* Writing a recording, at once or as a trace arrives. */
#pragma once

#include <sys/types.h>

#include "store/event.h"
#include "store/recording.h"

struct writer;

/* Fails now if `path` cannot be written. What is at `path` stays until writer_finish(). */
MUST_CHECK struct error *writer_open(const char *path, struct writer **result);

/* The same, but a new file gets the owner and the permissions of what `model` writes. */
MUST_CHECK struct error *writer_open_like(const struct writer *model, const char *path,
                                          struct writer **result);

/* Writes straight to the descriptor, which stays the caller's. `name` is for messages. */
MUST_CHECK struct error *writer_open_descriptor(int descriptor, const char *name,
                                                struct writer **result);

/* Gives a new file to another user, as under sudo. One that replaces a file keeps that one's owner.
 */
MUST_CHECK struct error *writer_set_owner(struct writer *writer, uid_t user, gid_t group);

/*
 * For a recording that cannot be made again. If its folder turns out to be full or gone, the writer
 * carries on in a new file elsewhere (store/rescue.h), and fails only if no folder takes it. What
 * is at the path that was asked for then stays as it is.
 */
void writer_allow_moving(struct writer *writer);

/*
 * The absolute path at which the recording is, or will be, because of that; or NULL. Sets `cause`
 * to the message of the error. Both last until the next call that writes, or writer_free().
 */
const char *writer_moved_to(const struct writer *writer, const char **cause);

/*
 * Appends to the trace, in bounded memory. `recording` is the one that will be finished: its mode,
 * its command and each module are written before the first event that needs them, so that a trace
 * that is cut short still opens. From the first event on, the file is visible as PATH.partial.
 */
MUST_CHECK struct error *writer_add_event(struct writer *writer, const struct recording *recording,
                                          const struct event *event);

/* The same for at most a few thousand events. The caller vouches for the blocks' numbers. */
MUST_CHECK struct error *writer_add_blocks(struct writer *writer, const struct recording *recording,
                                           const struct block_run *run);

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
