/* For a session of USE_FUZZING, in which one run follows another, each from the same start. */
#pragma once

#include "record/supervisor.h"

/* Where all runs start, in the program's own code. */
struct run_start {
    struct probed_module *module; /* or NULL */
    uint64_t address;
    bool is_detoured;
};

/* Ends the start-up, as if it were a run, for a thread that is held before the block at `pointer`.
 */
struct run_start runs_note_start(const struct thread *thread, uint64_t pointer);

/* Sets the results of the session's recording to what was seen since it was last called. */
MUST_CHECK struct error *runs_take_results(struct supervisor *supervisor,
                                           const struct run_start *start);

/* Gives the held thread the probes back that were disarmed to speed up the start-up. */
MUST_CHECK struct error *runs_rearm(const struct thread *thread);
