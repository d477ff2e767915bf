/* Waiting for the calling thread's own children and tracees, a descriptor and a time at once. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

struct report {
    pid_t tid;
    int status;
};

/* A zeroed waiter is ready for use. */
struct waiter {
    ARRAY(struct report) queue;
    uint32_t first, turn;
    pid_t bell_pid; /* or 0 */
    struct bell *bell;
};

void waiter_release(struct waiter *waiter);

/*
 * Makes the bell ring once, when `descriptor` is readable or the time is up. Either may be -1. If
 * the bell is set already, this does nothing.
 */
MUST_CHECK struct error *waiter_set_bell(struct waiter *waiter, int descriptor, int milliseconds);

/* Makes the bell ring now, if it is set. */
void waiter_ring(struct waiter *waiter);

/* Gives a `tid` of 0 if the bell rang, or if nothing is ready and `may_block` is false. */
MUST_CHECK struct error *waiter_next(struct waiter *waiter, bool may_block, struct report *report);

/* Waits for one thread, and keeps the reports of others for later. */
MUST_CHECK struct error *waiter_next_of(struct waiter *waiter, pid_t tid, int *status);

/* Hands a report back, to be given again. */
MUST_CHECK struct error *waiter_keep(struct waiter *waiter, struct report report);

/* Whether `tid` is our child or tracee, and has not been reaped. */
bool waiter_owns(pid_t tid);
