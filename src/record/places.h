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

/*
 * The same for registers that may stand in an engine's code, and are changed to the program's.
 * Only `engine` is asked, unless that is NULL.
 */
struct place place_locate(const struct supervisor *supervisor, const struct engine *engine,
                          const struct thread *thread, bool is_fault, bool has_trapped,
                          struct registers *registers);

/* Whether the place is the start of a block of its module. */
bool place_starts_block(const struct place *place);
