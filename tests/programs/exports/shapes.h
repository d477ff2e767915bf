/* A function that every build inlines, in a file of its own. */
#pragma once

static inline __attribute__((always_inline)) long clamp(long value)
{
    if (value > 1000)
        return 1000; /* never: clamped */
    return value;
}
