/* What an instruction does to registers and memory, as far as following an address needs it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REGISTER_RESULT = 0, /* also holds the number of a system call */
    REGISTER_SECOND_RESULT = 2,
    REGISTER_STACK = 4,
    REGISTER_FRAME = 5,
    REGISTER_FIRST_ARGUMENT = 7,
    REGISTER_THREAD = 16, /* the base of memory that belongs to the thread; never known */
    REGISTER_NONE = 17,
};

enum operand_kind {
    OPERAND_NONE,
    OPERAND_REGISTER, /* base */
    OPERAND_MEMORY,   /* at offset + base + index * scale; a relative address is made absolute */
    OPERAND_CONSTANT, /* offset */
};

struct operand {
    uint64_t offset;
    uint8_t kind; /* enum operand_kind */
    uint8_t size;
    uint8_t base, index, scale;
};

/* A local variable or a spilled register. */
static inline bool operand_is_on_stack(const struct operand *operand)
{
    return operand->kind == OPERAND_MEMORY && operand->index == REGISTER_NONE &&
           (operand->base == REGISTER_STACK || operand->base == REGISTER_FRAME);
}

enum operation {
    OPERATION_OTHER,
    OPERATION_MOVE, /* extends with zeros */
    OPERATION_MOVE_SIGNED,
    OPERATION_MOVE_IF,
    OPERATION_ADDRESS, /* of the source */
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_AND,
    OPERATION_SHIFT_LEFT,
    OPERATION_SHIFT_RIGHT,
    OPERATION_COMPARE,  /* writes nothing to the destination */
    OPERATION_TRANSFER, /* an indirect jump or call to the source */
};

enum {
    EFFECT_LANDMARK_SIZE = 4
};

struct effect {
    struct operand destination, source; /* a push names its destination by the new stack pointer */
    int32_t stack_change; /* what it adds to the stack pointer, which then is not in `written` */
    uint32_t written;     /* a mask of registers, the destination included; a call's are not */
    uint8_t operation;    /* enum operation */
    bool keeps_flags;
    bool is_unusual;  /* valid, but far more likely to be data than part of a program */
    bool is_landmark; /* marks a place that indirect transfers may reach, as endbr64 does */
};

/* Returns false if the bytes are no instruction. */
bool effect_decode(const uint8_t *bytes, size_t available, uint64_t address, struct effect *effect);

/*
 * After a comparison with a constant, leaving a branch this way may prove an unsigned value smaller
 * than the constant plus `slack`.
 */
bool effect_branch_bounds(uint8_t condition, bool is_taken, unsigned *slack);

/* The register of a function's argument, for an `index` from 0 to 5. */
unsigned effect_argument_register(unsigned index);

/* Whether the END_SYSTEM instruction at `bytes`, given that number, never comes back. */
bool effect_system_call_leaves(const uint8_t *bytes, uint64_t number);

/* Whether the byte is one that linkers fill the room between functions with, other than nops. */
bool effect_is_trap_fill(uint8_t byte);
