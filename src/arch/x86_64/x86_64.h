/* The members of x86-64's table, which arch/architecture.h describes. */
#pragma once

#include "arch/architecture.h"

bool x86_64_decode(const uint8_t *bytes, size_t available, uint64_t address,
                   struct instruction *instruction);
bool x86_64_effect(const uint8_t *bytes, size_t available, uint64_t address, struct effect *effect);
bool x86_64_normalise(const uint8_t *bytes, size_t available, uint64_t address,
                      const struct known_addresses *known, struct normal_instruction *normal);
enum transfer x86_64_transfer(const uint8_t *bytes, const struct instruction *instruction);
