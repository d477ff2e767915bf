/* Running a probed instruction elsewhere, so that its breakpoint never has to be lifted. */
#pragma once

#include "record/supervisor.h"

/* Gives the placement an annex, if it has none and the target can map one. */
MUST_CHECK struct error *annex_map(struct supervisor *supervisor, struct thread *thread,
                                   const struct placement *placement);

/* Gives the address of a copy of the site's instruction, or 0 if the target has no room for it. */
MUST_CHECK struct error *annex_slot(struct supervisor *supervisor, struct thread *thread,
                                    const struct placement *placement, uint32_t site,
                                    uint64_t *slot);

/*
 * If the registers stand in an annex, changes them to the same state in the program and returns
 * true. `has_fired` then says that they stand at the site again.
 */
bool annex_leave(const struct space *space, struct registers *registers, bool *has_fired);

/* Unmaps the annexes. No thread may be in one. */
MUST_CHECK struct error *annex_unmap_all(struct supervisor *supervisor, struct thread *thread);
