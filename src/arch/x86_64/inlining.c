/* The signatures of x86-64's call and return. */
#include "arch/inlining.h"

#include "arch/normalise.h"

uint32_t transfer_signature(enum block_end end)
{
    const uint8_t bytes[5] = {end == END_CALL ? 0xe8 : 0xc3};
    struct normal_instruction normal = {0};
    instruction_normalise(bytes, sizeof(bytes), 0, (struct range){0}, &normal);
    return normal.signature.exact;
}
