/* Reducing an instruction to what another build keeps of it. src/arch/x86_64/ implements it. */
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

/*
 * A number within `absolute`, which is empty for position-independent code, counts as an address.
 * Returns false if the bytes are no instruction.
 */
bool instruction_normalise(const uint8_t *bytes, size_t available, uint64_t address,
                           struct range absolute, struct normal_instruction *normal);

/* Whether two branches with these conditions always go opposite ways. */
bool conditions_are_inverse(uint8_t left, uint8_t right);
