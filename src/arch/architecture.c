/* Choosing a table. */
#include "arch/architecture.h"

const struct architecture *architecture_of(enum architecture_id id)
{
    static const struct architecture *const all[ARCHITECTURES] = {
        [ARCHITECTURE_X86_64] = &x86_64_architecture,
        [ARCHITECTURE_AARCH64] = &aarch64_architecture,
    };
    return all[id];
}

bool instruction_decode(const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *instruction)
{
    return architecture_of(HOST_ARCHITECTURE)->decode(bytes, available, address, instruction);
}

uint32_t architecture_transfer_signature(const struct architecture *architecture,
                                         enum block_end end)
{
    struct normal_instruction normal = {0};
    architecture->normalise(end == END_CALL ? architecture->call_bytes : architecture->return_bytes,
                            sizeof(architecture->call_bytes), 0, &(struct known_addresses){0},
                            &normal);
    return normal.signature.exact;
}
