/*
 * The one bounds-checked reader for untrusted little-endian bytes. A read past the end yields zero
 * and sets `failed` for good, so a parser may read a whole record and check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
    const uint8_t *start = bytes;
    return (struct reader){start, size ? start + size : start, false};
}

static inline size_t reader_left(const struct reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

static inline void reader_fail(struct reader *reader)
{
    reader->at = reader->end;
    reader->failed = true;
}

/* Skips `size` bytes and returns where they start, or NULL. */
static inline const uint8_t *read_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader_left(reader)) {
        reader_fail(reader);
        return NULL;
    }
    const uint8_t *start = reader->at;
    if (size)
        reader->at += size;
    return start;
}

/* A reader of the next `size` bytes. */
static inline struct reader read_part(struct reader *reader, uint64_t size)
{
    const uint8_t *start = read_bytes(reader, size);
    struct reader part = reader_of(start, start ? size : 0);
    part.failed = reader->failed;
    return part;
}

/* An unsigned number of at most 8 bytes. */
static inline uint64_t read_unsigned(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = read_bytes(reader, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t read_u8(struct reader *reader)
{
    return (uint8_t)read_unsigned(reader, 1);
}

static inline uint16_t read_u16(struct reader *reader)
{
    return (uint16_t)read_unsigned(reader, 2);
}

static inline uint32_t read_u32(struct reader *reader)
{
    return (uint32_t)read_unsigned(reader, 4);
}

static inline uint64_t read_u64(struct reader *reader)
{
    return read_unsigned(reader, 8);
}

static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift < 57)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    reader_fail(reader);
    return 0;
}

static inline uint64_t read_uleb(struct reader *reader)
{
    return read_leb128(reader, false);
}

static inline int64_t read_sleb(struct reader *reader)
{
    return (int64_t)read_leb128(reader, true);
}

/* A string that ends in a zero byte; "" on failure. */
static inline const char *read_string(struct reader *reader)
{
    size_t left = reader_left(reader);
    const uint8_t *zero = left ? memchr(reader->at, 0, left) : NULL;
    if (!zero) {
        reader_fail(reader);
        return "";
    }
    return (const char *)read_bytes(reader, (size_t)(zero - reader->at) + 1);
}
