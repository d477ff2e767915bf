/* Hashing and comparing identities. */
#include "binary/identity.h"

#include <elf.h>
#include <xxhash.h>

#include "binary/binary.h"

enum {
    CHUNK_SIZE = 1 << 14,
    SECTION_ALIGNMENT = 4,
};

/* Clears the part of a chunk, read from `offset` of the file, that holds the given bytes. */
static void blank(uint8_t *chunk, uint64_t offset, size_t size, uint64_t start, uint64_t length)
{
    uint64_t low = start > offset ? start : offset;
    uint64_t high = start + length < offset + size ? start + length : offset + size;
    if (low < high)
        memset(chunk + (low - offset), 0, high - low);
}

/*
 * lld fills the gaps between code sections with traps, and GNU strip turns those into zeros.
 * Section headers may be gone, so every run of traps that ends on an alignment counts as zeros.
 */
static void blank_trap_fill(uint8_t *chunk, uint64_t address, size_t size, uint8_t fill)
{
    for (uint8_t *run = chunk; (run = memchr(run, fill, size - (size_t)(run - chunk)));) {
        uint8_t *end = run;
        while (end < chunk + size && *end == fill)
            end++;
        size_t past = (address + (size_t)(end - chunk)) % SECTION_ALIGNMENT;
        if ((size_t)(end - run) > past)
            memset(run, 0, (size_t)(end - run) - past);
        run = end;
    }
}

struct error *identity_hash_contents(const struct binary *binary, uint64_t headers_offset,
                                     uint64_t headers_size, uint8_t hash[CONTENT_HASH_SIZE])
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        return error_no_memory();
    XXH3_128bits_reset(state);
    ARRAY_FOR(segment, binary->segments) {
        if (segment->is_writable && !segment->is_executable)
            continue;
        XXH3_128bits_update(state, &segment->address, sizeof(segment->address));
        for (uint64_t done = 0, size; done < segment->file_size; done += size) {
            uint8_t chunk[CHUNK_SIZE];
            uint64_t address = segment->address + done, offset = segment->offset + done;
            size = CHUNK_SIZE - address % CHUNK_SIZE;
            if (size > segment->file_size - done)
                size = segment->file_size - done;
            memcpy(chunk, binary->bytes + offset, size);
            blank(chunk, offset, size, 0, sizeof(Elf64_Ehdr));
            blank(chunk, offset, size, headers_offset, headers_size);
            if (segment->is_executable)
                blank_trap_fill(chunk, address, size, binary_abi(binary)->trap_fill);
            XXH3_128bits_update(state, chunk, size);
        }
    }
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(state));
    XXH3_freeState(state);
    memcpy(hash, digest.digest, CONTENT_HASH_SIZE);
    return NULL;
}

int identity_compare(const struct identity *left, const struct identity *right)
{
    return memcmp(left, right, sizeof(*left));
}

void format_hex(char *text, const uint8_t *bytes, unsigned size)
{
    static const char digits[] = "0123456789abcdef";
    for (unsigned index = 0; index < size; index++) {
        *text++ = digits[bytes[index] >> 4];
        *text++ = digits[bytes[index] & 15];
    }
    *text = 0;
}
