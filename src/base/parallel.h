/* Running independent pieces of work on all cores. */
#pragma once

#include "base/observer.h"

/* The most threads that parallel_for() uses: one a core, or UCOV_THREADS. */
unsigned parallel_thread_count(void);

/* Warns if UCOV_THREADS holds no positive number, and so has no effect. */
void parallel_check_setting(const struct observer *observer);

typedef struct error *parallel_task(void *context, uint32_t piece);

/*
 * Calls `task` once for each piece below `count`, in no order, and returns one of the errors if any
 * failed. The calling thread takes part and reports progress as `step`. The other threads block all
 * signals, and have ended when it returns.
 */
MUST_CHECK struct error *parallel_for(uint32_t count, parallel_task *task, void *context,
                                      const struct observer *observer, const char *step);
