/* Which files an address space has mapped as code, and where. */
#pragma once

#include "record/supervisor.h"

/* A copy of `parent`, or an empty space if that is NULL. It has one user. */
MUST_CHECK struct error *space_new(const struct space *parent, struct space **result);
void space_drop(struct space *space);

struct placement *space_placement_at(const struct space *space, uint64_t pointer);

/* Marks the placements in a range for space_scan() to look at afresh. Says if there are any. */
bool space_suspect(struct space *space, uint64_t start, uint64_t size);

/*
 * Reads the mappings of a thread that `can_call`, and arms what is new. `descriptor` is that of a
 * file which the thread has just mapped, or -1.
 */
MUST_CHECK struct error *space_scan(struct supervisor *supervisor, struct thread *thread,
                                    int descriptor);

/* Adds a copy that the program has made. Its breakpoints go on working as the ptrace engine's. */
MUST_CHECK struct error *space_add_copy(struct supervisor *supervisor, struct space *space,
                                        struct placement copy);

/* Enrols the wanted files that a running process has mapped, and changes nothing in it. */
MUST_CHECK struct error *space_preview(struct supervisor *supervisor, pid_t pid);

/* At the end of a space: notes a gap for code that was mapped without our seeing it. */
MUST_CHECK struct error *space_audit(struct supervisor *supervisor, struct thread *thread,
                                     bool was_killed);
