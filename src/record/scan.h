/* Looking at what a process has mapped: the moment at which code is found and armed. */
#pragma once

#include "record/supervisor.h"

/*
 * Reads the mappings of a thread that `can_call`, and arms what is new. `descriptor` is that of a
 * file which the thread has just mapped, or -1.
 */
MUST_CHECK struct error *scan_space(struct supervisor *supervisor, struct thread *thread,
                                    int descriptor);

/* Enrols the wanted files that a running process has mapped, and changes nothing in it. */
MUST_CHECK struct error *scan_ahead(struct supervisor *supervisor, pid_t pid);

/* At the end of a space: notes a gap for code that was mapped without our seeing it. */
MUST_CHECK struct error *scan_at_end(struct supervisor *supervisor, struct thread *thread,
                                     bool was_killed);
