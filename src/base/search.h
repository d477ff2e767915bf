/* Finding short patterns in megabytes of code, where memmem() takes a nanosecond for each byte. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first place that has the pattern, which is at least two bytes long; or NULL. */
const uint8_t *search_bytes(const uint8_t *bytes, size_t size, const uint8_t *pattern,
                            size_t length);
