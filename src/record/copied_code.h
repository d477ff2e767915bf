/*
 * Code that the target copies takes our breakpoints along: a hook's trampoline, or a program that
 * moves its text to huge pages. Nothing but us could tell those from the target's own.
 */
#pragma once

#include "record/supervisor.h"

enum {
    /* A copy of this size is followed, as the module at another address. */
    LARGE_COPY_SIZE = 4096,
};

/* Whether a range has the module's code and all its breakpoints, though it is other memory. */
bool copied_code_is_faithful(const struct thread *thread, const struct placement *placement,
                             uint64_t start, uint64_t end);

enum stray_finding {
    STRAY_TARGETS, /* the target gets its SIGTRAP */
    STRAY_REMOVED, /* it was ours, and the original byte is back */
    STRAY_PLACED,  /* it is ours, and lies in a placement now */
};

/* The thread ran a breakpoint at `pointer` that no placement explains. Notes what that costs. */
MUST_CHECK struct error *copied_code_explain(struct supervisor *supervisor,
                                             const struct thread *thread, uint64_t pointer,
                                             enum stray_finding *finding);

/* Says that code of the module ran from a copy that is not followed. */
MUST_CHECK struct error *copied_code_note(struct session *session, struct probed_module *module);
