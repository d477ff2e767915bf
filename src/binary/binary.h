/* One ELF program or library, opened for reading: its segments and its identity. */
#pragma once

#include <stddef.h>

#include "base/array.h"
#include "base/reader.h"
#include "binary/abi.h"
#include "binary/identity.h"

/* A PT_LOAD segment. */
struct segment {
    uint64_t address, offset, file_size, memory_size;
    bool is_executable, is_writable;
};

/* A run of addresses as a header states it, unchecked. */
struct extent {
    uint64_t address, size;
};

/* The bytes are read, not mapped: a mapping would receive other tracers' breakpoints. */
struct binary {
    char *path; /* for messages and for finding debug files */
    uint8_t *bytes;
    size_t size;
    struct Elf *elf; /* NULL if libelf refuses the file; libelf takes that for an empty one */
    struct identity identity;
    ARRAY(struct segment) segments;                           /* by address */
    struct extent dynamic, unwind_index, relocated_constants; /* empty if the file has none */
    uint64_t entry;
    const char *interpreter; /* or NULL */
    bool is_position_independent;
    uint8_t architecture; /* enum architecture_id */
};

/* Says which it is when the file is missing, a script, not ELF or for an unknown architecture. */
MUST_CHECK struct error *binary_open(const char *path, struct binary **result);

/* The same from a descriptor, which stays open and keeps its position. */
MUST_CHECK struct error *binary_open_descriptor(int descriptor, const char *path,
                                                struct binary **result);

/* An ERROR_UNSUPPORTED unless this machine can run the file. */
MUST_CHECK struct error *binary_check_native(const struct binary *binary);

static inline const struct abi *binary_abi(const struct binary *binary)
{
    return &abis[binary->architecture];
}

void binary_free(struct binary *binary);
DEFINE_AUTO(binary, binary_free)

/* The file's bytes at `address` and how many follow in that segment, or NULL. */
const uint8_t *binary_bytes_at(const struct binary *binary, uint64_t address, size_t *available);

/* The same as a reader, which has failed if there are none. */
struct reader binary_reader_at(const struct binary *binary, uint64_t address);

/* A reader of part of the file, which has failed if the file is too short. */
struct reader binary_file_part(const struct binary *binary, uint64_t offset, uint64_t size);

/* The segment whose bytes from the file hold `address`, or NULL. */
const struct segment *binary_segment_at(const struct binary *binary, uint64_t address);

/* Whether `address` is in the memory of a segment, zeros included, or just past it. */
bool binary_loads(const struct binary *binary, uint64_t address);

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);

/* Prefers an executable segment where two share the offset. */
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
