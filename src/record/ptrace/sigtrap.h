/*
 * Keeping the target's own use of SIGTRAP intact. A thread that traps while the signal is blocked
 * or ignored has it unblocked, and its action reset, by the kernel.
 */
#pragma once

#include "record/ptrace/tracer.h"

/* Whether the process catches or ignores the signal. */
bool sigtrap_is_used(const struct process *process);

/* Takes what /proc tells of the action and the mask. */
void sigtrap_adopt(struct thread *thread, const struct tracee_status *status);

/* Reads the thread's mask. No trap may be pending, since that has changed it. */
MUST_CHECK struct error *sigtrap_note_mask(struct thread *thread);

/* Asks the process for a handler that it set before we came. */
MUST_CHECK struct error *sigtrap_learn_action(struct tracer *tracer, struct thread *thread);

/* Undoes what one of our breakpoints did to the settings. */
MUST_CHECK struct error *sigtrap_repair(struct tracer *tracer, struct thread *thread);

bool sigtrap_is_ignored(const struct process *process);

/* The target's handler has been entered. */
void sigtrap_note_delivery(struct process *process);
