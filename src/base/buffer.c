/* Appending to buffers. */
#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEB128_MAX_SIZE = 10
};

uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->bytes && extra <= buffer->capacity - buffer->size)
        return buffer->bytes + buffer->size;
    size_t capacity = buffer->size + extra + buffer->size / 2 + 64;
    uint8_t *bytes = extra < SIZE_MAX / 4 ? realloc(buffer->bytes, capacity) : NULL;
    if (!bytes) {
        buffer->failed = true;
        return NULL;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return bytes + buffer->size;
}

void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *room = size ? buffer_reserve(buffer, size) : NULL;
    if (!room)
        return;
    memcpy(room, bytes, size);
    buffer->size += size;
}

void put_unsigned(struct buffer *buffer, uint64_t value, size_t size)
{
    put_bytes(buffer, &value, size);
}

void put_uleb(struct buffer *buffer, uint64_t value)
{
    if (!buffer_reserve(buffer, LEB128_MAX_SIZE))
        return;
    for (; value > 0x7f; value >>= 7)
        buffer->bytes[buffer->size++] = (uint8_t)(value | 0x80);
    buffer->bytes[buffer->size++] = (uint8_t)value;
}

void put_sleb(struct buffer *buffer, int64_t value)
{
    if (!buffer_reserve(buffer, LEB128_MAX_SIZE))
        return;
    for (; value > 0x3f || value < -0x40; value >>= 7)
        buffer->bytes[buffer->size++] = (uint8_t)(value | 0x80);
    buffer->bytes[buffer->size++] = (uint8_t)(value & 0x7f);
}

void put_string(struct buffer *buffer, const char *text)
{
    put_bytes(buffer, text, strlen(text) + 1);
}

struct error *buffer_check(const struct buffer *buffer)
{
    return buffer->failed ? error_no_memory() : NULL;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
