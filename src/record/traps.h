/* What happens when a thread runs into one of our breakpoints: a site's, or a hook. */
#pragma once

#include "record/supervisor.h"

/*
 * Handles a stop for SIGTRAP. Sets `is_targets` if the target is to get the signal: it is the
 * target's own, or one of the target's has merged with ours.
 */
MUST_CHECK struct error *traps_handle_stop(struct supervisor *supervisor, struct thread *thread,
                                           bool *is_targets);

/* Whether a thread that stopped for another reason stands just past a breakpoint that it ran. */
bool traps_is_unreported(const struct thread *thread, const struct registers *registers);
