/* Durations such as 90s, 5m and 2h. */
#pragma once

#include <stddef.h>

/* In seconds, or -1. */
long duration_parse(const char *text);

void duration_format(long seconds, char *text, size_t size);
