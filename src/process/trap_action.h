/* A followed process's action for SIGTRAP, which breakpoints and steps make the kernel reset. */
#pragma once

#include "process/remote_call.h"

enum {
    HANDLER_DEFAULT,
    HANDLER_IGNORE,
};

/* As the rt_sigaction system call has it. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

/* Has the thread set the action, or get it. `result` is that of its system call. */
MUST_CHECK struct error *trap_action_exchange(struct remote *remote, struct signal_action *action,
                                              bool is_set, int64_t *result);
