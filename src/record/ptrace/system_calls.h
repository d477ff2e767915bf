/*
 * Stops at system calls. They are dear, so a thread has them only for a few calls after something
 * happened that makes a call of interest likely, or while one must not be missed.
 */
#pragma once

#include "record/ptrace/tracer.h"

enum {
    WATCH_AT_START = 128, /* programs set their signals up early */
    WATCH_AFTER_STOP = 16,
};

/* Stops the thread at its next `count` calls at least. */
void system_calls_watch(struct thread *thread, uint32_t count);

bool system_calls_are_watched(const struct tracer *tracer, const struct thread *thread);

MUST_CHECK struct error *system_calls_handle_stop(struct tracer *tracer, struct thread *thread);

/*
 * A few calls fail with EINTR when a thread merely stops. This has them restarted. That also
 * restarts their time limit, so it is done to those that have one only if `may_extend`.
 */
MUST_CHECK struct error *system_calls_hide_stop(const struct thread *thread, bool may_extend);
