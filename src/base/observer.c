/* Calling an observer. */
#include "base/observer.h"

#include <stdlib.h>

#include "base/format.h"

void observer_notice(const struct observer *observer, const char *format, ...)
{
    if (!observer || !observer->notice)
        return;
    char *message = FORMAT_ARGUMENTS(format);
    if (message)
        observer->notice(observer->context, message);
    free(message);
}

void observer_progress(const struct observer *observer, const char *step, uint64_t done,
                       uint64_t total)
{
    if (observer && observer->progress)
        observer->progress(observer->context, step, done, total);
}
