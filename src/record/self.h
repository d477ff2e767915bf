/* The calling process as the target. Nothing follows it: it arms what it has mapped, itself. */
#pragma once

#include "record/supervisor.h"

struct self_target {
    struct process process;
    struct thread thread;
};

/* Enrols the wanted files that are loaded. The session is of USE_SELF. */
MUST_CHECK struct error *self_select(struct supervisor *supervisor, struct self_target *self);

MUST_CHECK struct error *self_arm(struct supervisor *supervisor, struct self_target *self);

/* Gives the process its own code back. Does nothing to a zeroed target. */
void self_withdraw(struct supervisor *supervisor, struct self_target *self);
