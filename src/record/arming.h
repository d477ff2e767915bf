/* Deciding which engine arms a placement, and what it means if none can. */
#pragma once

#include "record/supervisor.h"

#define ARMING_WRITABLE "the program made its code writable"

/* Has the engine prepare each module of the recording, ahead of any stop. */
MUST_CHECK struct error *arming_prepare_all(struct supervisor *supervisor);

/* Gives a new placement its probes and hooks. What cannot be armed is a gap, not an error. */
MUST_CHECK struct error *arming_arm(struct supervisor *supervisor, struct thread *thread,
                                    struct placement *placement);

/* Notes that a module ran without its probes somewhere. `reason` calls it "it". */
MUST_CHECK struct error *arming_note_miss(struct supervisor *supervisor,
                                          struct probed_module *module, const char *reason);

/* Gives probes to a space whose detours have met an obstacle, if they have. The thread `can_call`.
 */
MUST_CHECK struct error *arming_replace_detours(struct supervisor *supervisor,
                                                struct thread *thread);

/* The same for a space that `must_drop_uprobes`: it gets breakpoints in their place. */
MUST_CHECK struct error *arming_replace_uprobes(struct supervisor *supervisor,
                                                struct thread *thread);

/* Takes all breakpoints and jumps out of a space. The placements stay, to explain traps under way.
 */
MUST_CHECK struct error *arming_clear(struct supervisor *supervisor, struct thread *thread);

/* Also takes out what else the engines added. The thread `can_call`. */
MUST_CHECK struct error *arming_withdraw(struct supervisor *supervisor, struct thread *thread);

/* Clears a space for good, and notes a gap that gives `reason` if anything is lost by that. */
MUST_CHECK struct error *arming_give_up(struct supervisor *supervisor, struct thread *thread,
                                        const char *reason);
