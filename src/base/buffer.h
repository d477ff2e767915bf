/*
 * A growable run of bytes, the writing twin of reader.h. Running out of memory sets `failed` for
 * good, so a writer checks once at the end. A zeroed buffer is empty, and AUTO_FREE works on one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed;
};

/* Makes room for `extra` more bytes and returns where they go, or NULL. Leaves `size` alone. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t extra);

void put_bytes(struct buffer *buffer, const void *bytes, size_t size);
void put_unsigned(struct buffer *buffer, uint64_t value, size_t size);
void put_uleb(struct buffer *buffer, uint64_t value);
void put_sleb(struct buffer *buffer, int64_t value);
void put_string(struct buffer *buffer, const char *text); /* with its zero byte */

MUST_CHECK struct error *buffer_check(const struct buffer *buffer);
void buffer_free(struct buffer *buffer);
