/* Searching the loaded data for the shape of `struct rseq_cs`. */
#include "binary/rseq.h"

enum {
    DESCRIPTOR_SIZE = 32, /* and its alignment */
    START_OFFSET = 8,
    HANDLER_OFFSET = 24,
    KNOWN_FLAGS = 7,
    SEQUENCE_SIZE_LIMIT = 4096,
};

static bool read_code_pointer(const struct binary *binary, const relocation_array *relocations,
                              uint64_t address, uint64_t *pointer)
{
    if ((binary->is_position_independent && !relocations_at(relocations, address)) ||
        !relocations_read_pointer(relocations, binary, address, pointer))
        return false;
    const struct segment *segment = binary_segment_at(binary, *pointer);
    return segment && segment->is_executable;
}

static bool read_descriptor(const struct binary *binary, const relocation_array *relocations,
                            struct reader fields, struct rseq_descriptor *found)
{
    uint32_t version = read_u32(&fields), flags = read_u32(&fields);
    read_u64(&fields);
    found->size = read_u64(&fields);
    if (version || flags > KNOWN_FLAGS || !found->size || found->size > SEQUENCE_SIZE_LIMIT ||
        !read_code_pointer(binary, relocations, found->address + START_OFFSET, &found->start) ||
        !read_code_pointer(binary, relocations, found->address + HANDLER_OFFSET, &found->handler))
        return false;
    struct reader signature = binary_reader_at(binary, found->handler - RSEQ_SIGNATURE_SIZE);
    found->has_libc_signature = read_u32(&signature) == binary_abi(binary)->rseq_signature;
    return !signature.failed && found->handler - found->start >= found->size;
}

struct error *rseq_descriptors_read(const struct binary *binary,
                                    const relocation_array *relocations,
                                    rseq_descriptor_array *descriptors)
{
    ARRAY_FOR(segment, binary->segments) {
        uint64_t address = segment->address + -segment->address % DESCRIPTOR_SIZE;
        struct reader data = binary_file_part(binary, segment->offset, segment->file_size);
        read_bytes(&data, address - segment->address);
        for (; reader_left(&data) >= DESCRIPTOR_SIZE; address += DESCRIPTOR_SIZE) {
            struct rseq_descriptor found = {.address = address};
            if (read_descriptor(binary, relocations, read_part(&data, DESCRIPTOR_SIZE), &found))
                TRY(ARRAY_PUSH(*descriptors, found));
        }
    }
    return NULL;
}
