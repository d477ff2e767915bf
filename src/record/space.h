/* Which files an address space has mapped as code, and where. */
#pragma once

#include "record/supervisor.h"

/* A copy of `parent`, or an empty space if that is NULL. It has one user. */
MUST_CHECK struct error *space_new(const struct space *parent, struct space **result);
void space_drop(struct space *space);

struct placement *space_placement_at(const struct space *space, uint64_t pointer);

/* Marks the placements in a range for scan_space() to look at afresh. Says if there are any. */
bool space_suspect(struct space *space, uint64_t start, uint64_t size);

/* The new one comes first, so that it hides what it lies over. */
MUST_CHECK struct error *space_add_placement(struct space *space, struct placement placement);

/* Adds a copy that the program has made. Its breakpoints go on working as the ptrace engine's. */
MUST_CHECK struct error *space_add_copy(struct supervisor *supervisor, struct space *space,
                                        struct placement copy);
