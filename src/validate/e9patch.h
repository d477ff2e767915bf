/* The code that e9patch's loader maps: patched pages over the file's own, and trampolines. */
#pragma once

#include "arch/instruction.h"
#include "base/map.h"
#include "binary/binary.h"

/* A zeroed one is empty, and AUTO_FREE works on one. */
struct real_mapping {
    struct map file_pages; /* of a page in memory, relative to the file's base */
    const struct binary *binary;
};

/* Leaves `binary` NULL unless the file is e9patch's. Fails with ERROR_FORMAT if it is damaged. */
MUST_CHECK struct error *e9patch_read_mapping(const struct binary *binary,
                                              struct real_mapping *mapping);

/* Copies the bytes that run at `address`, and gives their number. */
size_t real_mapping_read(const struct real_mapping *mapping, uint64_t address,
                         uint8_t bytes[INSTRUCTION_MAX_SIZE]);
