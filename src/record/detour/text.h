/* A module's own code in a process. */
#pragma once

#include "record/detour/state.h"

/* An ERROR_UNSUPPORTED unless the placement's code is the file's, of which the copies are made. */
MUST_CHECK struct error *text_check(const struct thread *thread, const struct layout *layout,
                                    const struct placement *placement);

/* Gives it the jumps of its image. No thread may be running in it. */
MUST_CHECK struct error *text_patch(const struct thread *thread, const struct placement *placement);
