/* Which modules an address space has mapped, and where. */
#pragma once

#include "record/ptrace/tracer.h"

/* A copy of `parent`, or an empty space if that is NULL. It has one user. */
MUST_CHECK struct error *space_new(const struct space *parent, struct space **result);
void space_drop(struct space *space);

struct placement *space_placement_at(const struct space *space, uint64_t pointer);

/* Marks the placements in a range for space_scan() to look at afresh. Says if there are any. */
bool space_doom(struct space *space, uint64_t start, uint64_t size);

/* Reads the mappings of the thread's space, and plants the breakpoints that are missing. */
MUST_CHECK struct error *space_scan(struct tracer *tracer, struct thread *thread);

/* Notes a gap for each wanted file that was mapped without our seeing it. */
MUST_CHECK struct error *space_audit(struct tracer *tracer, struct thread *thread);

/* Takes all breakpoints out for good, and notes a gap that gives `reason`. */
MUST_CHECK struct error *space_give_up(struct tracer *tracer, struct thread *thread,
                                       const char *reason);
