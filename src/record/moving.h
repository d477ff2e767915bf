/*
 * Leading threads into a space's detours and out of them. A change to the space is made while none
 * of its threads runs. Each thread keeps its old view of the code until it is about to run again.
 */
#pragma once

#include "record/supervisor.h"

/* Returns once no other thread of the space can run before its next stop. */
void moving_halt_space(struct supervisor *supervisor, const struct thread *thread);

/* Returns once no thread of the space that is to get another area can run before its next stop. */
void moving_halt_outdated(struct supervisor *supervisor, const struct thread *thread);

/*
 * Stops each thread that runs in copies until its stop is served, and tells the collector where it
 * stands. Most counts of detours are derived, and that takes a flow at rest.
 */
MUST_CHECK struct error *moving_halt_all(struct supervisor *supervisor);

/* Brings a stopped thread up to date with its space, unless it is sure to stop again first. */
MUST_CHECK struct error *moving_realign(struct supervisor *supervisor, struct thread *thread);

/* Sends `registers`, which stand at `place`, to its copies if it has any. */
MUST_CHECK struct error *moving_enter(struct supervisor *supervisor, struct thread *thread,
                                      const struct place *place, bool is_entry,
                                      struct registers *registers);

/* The same, and tells the collector that the thread goes on there. */
MUST_CHECK struct error *moving_go_on(struct supervisor *supervisor, struct thread *thread,
                                      const struct place *place, bool is_entry,
                                      struct registers *registers);

/* Gives a thread that is held for its debugger the program's registers, and takes them back. */
MUST_CHECK struct error *moving_show(struct supervisor *supervisor, struct thread *thread);
MUST_CHECK struct error *moving_hide(struct supervisor *supervisor, struct thread *thread);

/* `child` is a new thread or process that `parent` made. */
void moving_note_birth(const struct thread *parent, struct thread *child);

/* At a thread's pause: gives it an area if it has none and needs one. */
MUST_CHECK struct error *moving_welcome(struct supervisor *supervisor, struct thread *thread);

/* Takes the jumps out of a space's code for good. Its placements keep their engine. */
void moving_end(struct supervisor *supervisor, struct thread *thread);
