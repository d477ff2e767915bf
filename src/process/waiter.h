/* Waiting for children and tracees, descriptors and a time at once. It reaps every child. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <sys/types.h>

#include "base/array.h"

/* What waitpid() said. */
struct report {
    pid_t tid;
    int status;
};

struct waiter {
    bool is_open;
    int child_signals;
    sigset_t signal_mask; /* as it was before */
    ARRAY(struct report) queue;
    uint32_t first, turn;
    bool was_busy;
    bool may_have_more; /* than the queue holds, although no signal is pending */
};

/* Blocks SIGCHLD until waiter_close(). Other threads must have it blocked too. */
MUST_CHECK struct error *waiter_open(struct waiter *waiter);

/* Does nothing to a zeroed waiter. */
void waiter_close(struct waiter *waiter);

enum {
    WAITER_SOURCES_MAX = 4
};

/* Returns when a report may be ready, a source is, or `deadline` (unless it is 0) has passed. */
MUST_CHECK struct error *waiter_sleep(struct waiter *waiter, struct pollfd *sources, unsigned count,
                                      double deadline);

/* Does not block, and gives a `tid` of 0 if nothing is ready. */
MUST_CHECK struct error *waiter_next(struct waiter *waiter, struct report *report);

/* Blocks until one thread reports, and keeps the reports of others for later. */
MUST_CHECK struct error *waiter_next_of(struct waiter *waiter, pid_t tid, int *status);

/* Hands a report back, to be given again. */
MUST_CHECK struct error *waiter_keep(struct waiter *waiter, struct report report);

/* Whether `tid` is our child or tracee, and has not been reaped. */
bool waiter_owns(pid_t tid);
