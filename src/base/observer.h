/* How the library, which never prints, tells its caller about warnings and progress. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Either callback may be NULL, and so may the observer. Both run on the calling thread. */
struct observer {
    void (*notice)(void *context, const char *message);
    void (*progress)(void *context, const char *step, uint64_t done, uint64_t total);
    void *context;
};

void observer_notice(const struct observer *observer, const char *format, ...) PRINTF_LIKE(2);

/* A step ends with a call in which `done` equals `total`. */
void observer_progress(const struct observer *observer, const char *step, uint64_t done,
                       uint64_t total);
