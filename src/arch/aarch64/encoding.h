/* Sorting an A64 instruction into the classes of the Arm manual, and reading its fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    A64_SIZE = 4,
    A64_FRAME = 29,
    A64_LINK = 30,
    A64_STACK_OR_ZERO = 31, /* which of the two depends on the instruction */
};

#define A64_NOP 0xd503201fU
#define A64_RETURN 0xd65f03c0U
#define A64_SYSTEM_CALL 0xd4000001U

enum a64_form {
    A64_INVALID,
    A64_UNDEFINED, /* udf, which zeros read as */

    A64_ADDRESS, /* adr */
    A64_PAGE,    /* adrp */
    A64_ADD_IMMEDIATE,
    A64_LOGIC_IMMEDIATE,
    A64_MOVE_WIDE,
    A64_BITFIELD,
    A64_LOGIC_REGISTER,
    A64_ADD_SHIFTED,
    A64_ADD_EXTENDED,
    A64_COMPARE_IF,
    A64_SELECT,
    A64_MULTIPLY,
    A64_OTHER_INTEGER, /* writes its first register from at most two others */

    A64_JUMP,
    A64_CALL,
    A64_BRANCH_FLAGS,
    A64_BRANCH_ZERO,
    A64_BRANCH_BIT,
    A64_JUMP_REGISTER, /* these three with or without authentication */
    A64_CALL_REGISTER,
    A64_RETURN_REGISTER,
    A64_EXCEPTION,
    A64_HINT,
    A64_SYSTEM,

    A64_LITERAL,
    A64_EXCLUSIVE,
    A64_ORDERED, /* ldar, stlr */
    A64_ATOMIC,
    A64_PAIR,
    A64_MEMORY_UNSIGNED, /* an offset of 12 bits, scaled */
    A64_MEMORY_SIGNED,   /* one of 9 bits, perhaps written back */
    A64_MEMORY_REGISTER,
    A64_MEMORY_VECTORS,
    A64_MEMORY_OTHER, /* later extensions, such as tags and block copies */

    A64_VECTOR,   /* floating point and Advanced SIMD */
    A64_SCALABLE, /* SVE and SME */
    A64_FORMS,
};

/* Some unallocated words pass, most of them among the vector instructions. */
enum a64_form a64_form_of(uint32_t word);

/* Returns false if there is no whole, aligned word. */
static inline bool a64_fetch(const uint8_t *bytes, size_t available, uint64_t address,
                             uint32_t *word)
{
    if (available < A64_SIZE || address % A64_SIZE)
        return false;
    memcpy(word, bytes, A64_SIZE);
    return true;
}

static inline uint32_t a64_bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline bool a64_bit(uint32_t word, unsigned number)
{
    return word >> number & 1;
}

static inline int64_t a64_signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

/* The register fields. The manual calls them Rd or Rt, Rn, Ra or Rt2, and Rm or Rs. */
static inline unsigned a64_first(uint32_t word)
{
    return a64_bits(word, 0, 5);
}

static inline unsigned a64_base(uint32_t word)
{
    return a64_bits(word, 5, 5);
}

static inline unsigned a64_second(uint32_t word)
{
    return a64_bits(word, 10, 5);
}

static inline unsigned a64_index(uint32_t word)
{
    return a64_bits(word, 16, 5);
}

/* Of a load or store: whether its register is a vector register. */
static inline bool a64_is_vector_access(uint32_t word)
{
    return a64_bit(word, 26);
}

/* The bytes that a literal load, one half of a pair, or another plain load or store moves. */
unsigned a64_access_size(uint32_t word, enum a64_form form);

/* What a direct transfer, adr, adrp or a literal load at `address` names. */
uint64_t a64_named_address(uint32_t word, enum a64_form form, uint64_t address);

/* The constant of A64_LOGIC_IMMEDIATE, or 0 if the encoding is reserved. */
uint64_t a64_logic_constant(uint32_t word);

/* A mask of the general registers that it may write, as numbered here; bit 31 is the stack pointer.
 */
uint32_t a64_written(uint32_t word, enum a64_form form);

/* bti, and the hints that sign the return address, which indirect calls may reach as well. */
static inline bool a64_is_landing_pad(uint32_t word)
{
    return (word & ~0xc0U) == 0xd503241f || (word & ~0x40U) == 0xd503233f;
}
