/* What the files that find x86-64 comparisons share. `next` is the address after an instruction. */
#pragma once

#include "arch/comparison.h"
#include "arch/x86_64/encoding.h"

enum {
    GROUP_ADD = 0,
    GROUP_SUBTRACT = 5,
    GROUP_XOR = 6,
    GROUP_COMPARE = 7,
    NO_GROUP = 8,
};

/* The register that a field of three bits and a bit of the REX prefix name. */
uint8_t register_number(const struct encoding *encoding, unsigned field, enum rex bit);

struct operand modrm_operand(const struct encoding *encoding, uint64_t next, unsigned size);

/* Gives the operation of one of the eight arithmetic instructions, or NO_GROUP. */
unsigned decode_arithmetic(const struct encoding *encoding, uint64_t next,
                           struct comparison *comparison);

/* Whether the block has a COMPARISON_KEYWORD. */
bool keyword_find(const uint8_t *bytes, uint32_t size, uint64_t address,
                  struct block_comparison *found);
