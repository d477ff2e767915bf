/* Reading and writing durations. */
#include "duration.h"

#include <stdio.h>
#include <stdlib.h>

long duration_parse(const char *text)
{
    char *unit;
    long number = strtol(text, &unit, 10);
    if (unit == text) {
        fprintf(stderr, "'%s' is no duration\n", text);
        return -1;
    }
    if (*unit == 'h')
        return number * 3600;
    if (*unit == 'm')
        return number * 60;
    return number;
}

void duration_format(long seconds, char *text, size_t size)
{
    if (seconds % 3600 == 0)
        snprintf(text, size, "%ld hours", seconds / 3600);
    else if (seconds % 60 == 0)
        snprintf(text, size, "%ld minutes", seconds / 60);
    else
        snprintf(text, size, "%ld seconds", seconds);
}
