/* Time for deadlines. */
#pragma once

#include <time.h>

/* Seconds from some fixed moment. */
static inline double clock_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* For poll(): the time left until `deadline`, rounded up. */
static inline int clock_milliseconds_until(double deadline)
{
    double milliseconds = (deadline - clock_seconds()) * 1000 + 1;
    return milliseconds < 1 ? 0 : milliseconds > 1e9 ? 1000000000 : (int)milliseconds;
}

/* Of two deadlines, where 0 stands for none. */
static inline double clock_earlier(double first, double second)
{
    return !first || (second && second < first) ? second : first;
}
