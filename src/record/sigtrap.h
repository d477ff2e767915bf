/*
 * Keeping the target's own use of SIGTRAP intact. A thread that traps while the signal is blocked
 * or ignored has it unblocked, and its action reset, by the kernel.
 */
#pragma once

#include "record/supervisor.h"

/* Whether the process catches or ignores the signal. */
bool sigtrap_is_used(const struct process *process);

/* Takes what /proc tells of the action and the mask. */
void sigtrap_adopt(struct thread *thread, const struct thread_status *status);

/* Reads the thread's mask. No trap may be pending, since that has changed it. */
MUST_CHECK struct error *sigtrap_note_mask(struct thread *thread);

/* Takes it again, for a process whose system calls are not watched. */
void sigtrap_refresh(struct thread *thread);

/* Asks the process for a handler that it set while we did not look. The thread `can_call`. */
void sigtrap_learn_action(struct supervisor *supervisor, struct thread *thread);

/* Undoes what one of our breakpoints did to the settings. */
MUST_CHECK struct error *sigtrap_repair(struct supervisor *supervisor, struct thread *thread);

/* The thread is to get a SIGTRAP of the target's. Drops it, or has it wait, where that is right. */
void sigtrap_prepare_delivery(struct supervisor *supervisor, struct thread *thread, bool was_sent);

/* The target's handler has been entered. */
void sigtrap_note_delivery(struct process *process);
