/* Where a stopped thread stands, in the program's own terms. */
#pragma once

#include "record/supervisor.h"

/*
 * For registers that are the program's. `was_in_kernel` says that the thread last entered the
 * kernel by a system call or a trap. The kernel may have moved it since, to restart the call or to
 * start a handler.
 */
struct place place_of(const struct thread *thread, const struct registers *registers,
                      bool was_in_kernel);

/* Changes the registers to the program's. Returns whether a probe has counted its instruction. */
bool place_locate(const struct supervisor *supervisor, const struct thread *thread, bool is_fault,
                  struct registers *registers);

/* Whether the place is the start of a block of its module. */
bool place_starts_block(const struct place *place);

/* Notes what place_locate() said, once `is_fault` is set. */
void place_set_fired(struct place *place, bool has_fired);
