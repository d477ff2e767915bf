/* Calling an observer. */
#include "base/observer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void observer_notice(const struct observer *observer, const char *format, ...)
{
    if (!observer || !observer->notice)
        return;
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    observer->notice(observer->context, message);
    free(message);
}

void observer_progress(const struct observer *observer, const char *step, uint64_t done,
                       uint64_t total)
{
    if (observer && observer->progress)
        observer->progress(observer->context, step, done, total);
}
