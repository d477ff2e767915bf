/* What makes two files the same module. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
    BUILD_ID_MAX_SIZE = 64,
    CONTENT_HASH_SIZE = 16,
};

/*
 * Rewriters and patchers often keep the build id, so the identity also holds a hash of the code and
 * read-only data that the file loads. Stripping changes neither. Unused bytes are zero.
 */
struct identity {
    uint8_t build_id_size;
    uint8_t build_id[BUILD_ID_MAX_SIZE];
    uint8_t content_hash[CONTENT_HASH_SIZE];
};

struct binary;

/* Leaves out the ELF header and the program headers, which stripping rewrites. */
MUST_CHECK struct error *identity_hash_contents(const struct binary *binary,
                                                uint64_t headers_offset, uint64_t headers_size,
                                                uint8_t hash[CONTENT_HASH_SIZE]);

/* A total order; 0 for the same module. */
int identity_compare(const struct identity *left, const struct identity *right);

/* Writes 2 * size hex digits and a zero byte. */
void format_hex(char *text, const uint8_t *bytes, unsigned size);
