/*
 * Stops at system calls. They are dear, so a thread has them only for a few calls after something
 * happened that makes a call of interest likely, or while one must not be missed.
 */
#pragma once

#include "record/supervisor.h"

enum {
    WATCH_AT_START = 128, /* programs set their signals up early, and launchers map their code */
    WATCH_AFTER_BREAKPOINT = 16,
    WATCH_AFTER_LOADER = 6,
};

/* Stops the thread at its next `count` calls at least. */
void system_calls_watch(struct thread *thread, uint32_t count);

/* Decides that for a program that has just been looked at for the first time. */
void system_calls_watch_start(const struct supervisor *supervisor, struct thread *thread);

bool system_calls_are_watched(const struct supervisor *supervisor, const struct thread *thread);

MUST_CHECK struct error *system_calls_handle_stop(struct supervisor *supervisor,
                                                  struct thread *thread);
