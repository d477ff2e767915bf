/* Reducing an instruction to what another build keeps of it. */
#pragma once

#include "arch/instruction.h"
#include "base/range.h"

/* What block matching needs when the file is gone: see cfg/signature.h. */
struct signature {
    uint32_t exact;  /* the instructions, with addresses normalised away */
    uint32_t loose;  /* the same, blind to registers and the stack frame as well */
    uint32_t sketch; /* a set of bits, of which similar blocks share many */
};

/* An address that an operand names. */
struct named_address {
    uint64_t address;
    uint8_t
        constant_size; /* how many bytes a floating-point or vector instruction reads at least */
};

struct normal_instruction {
    struct signature signature;
    uint8_t size;
    uint8_t address_count;
    struct named_address addresses[2];
};

/* What tells an address from a number. */
struct known_addresses {
    struct range absolute; /* a number in it is one; empty for position-independent code */
    uint64_t paired;       /* that the instruction completes, or 0: see pair_addresses() */
};

static inline uint32_t sketch_bit(uint64_t hash)
{
    return 1U << (hash & 31);
}
