/* Code that a signal interrupted before we joined its process. */
#pragma once

#include "record/detour/state.h"

/*
 * An ERROR_UNSUPPORTED if such code may come back to an instruction that a jump of the placement's
 * image would cover. All threads of the space are held.
 */
MUST_CHECK struct error *suspended_check(const struct supervisor *supervisor,
                                         const struct thread *thread,
                                         const struct placement *placement);
