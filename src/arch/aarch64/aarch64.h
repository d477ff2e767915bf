/* The members of AArch64's table, which arch/architecture.h describes. */
#pragma once

#include "arch/aarch64/encoding.h"
#include "arch/architecture.h"

/* The number that arch/effect.h has for a register: x29 and sp trade places with x5 and x4. */
#define AARCH64_REGISTER(number)                                                                   \
    ((number) == A64_FRAME           ? REGISTER_FRAME                                              \
     : (number) == A64_STACK_OR_ZERO ? REGISTER_STACK                                              \
     : (number) == REGISTER_FRAME    ? A64_FRAME                                                   \
     : (number) == REGISTER_STACK    ? A64_STACK_OR_ZERO                                           \
                                     : (number))

bool aarch64_decode(const uint8_t *bytes, size_t available, uint64_t address,
                    struct instruction *instruction);
bool aarch64_effect(const uint8_t *bytes, size_t available, uint64_t address,
                    struct effect *effect);
MUST_CHECK struct error *aarch64_pair_addresses(const uint8_t *bytes, uint32_t size,
                                                uint64_t address, uint64_t *paired);
bool aarch64_normalise(const uint8_t *bytes, size_t available, uint64_t address,
                       const struct known_addresses *known, struct normal_instruction *normal);
