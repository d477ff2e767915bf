/* What an instruction does to registers and memory, as far as following an address needs it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An architecture numbers its general registers below 32 as it likes, but for the first two. */
enum {
    REGISTER_STACK = 4,
    REGISTER_FRAME = 5,
    REGISTER_THREAD = 32, /* the base of memory that belongs to the thread; never known */
    REGISTER_NONE = 33,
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
    /* Where the encoding tells the index from the base: how many of its bytes count. Else 0. */
    uint8_t index_size;
    bool is_index_signed;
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
    OPERATION_MOVE_IF, /* takes the source or `left` */
    OPERATION_ADDRESS, /* of the source */
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_AND,
    OPERATION_SHIFT_LEFT,
    OPERATION_SHIFT_RIGHT,
    OPERATION_INSERT,   /* replaces 16 bits with the source */
    OPERATION_COMPARE,  /* of `left` and the source */
    OPERATION_TRANSFER, /* an indirect jump or call to the source */
};

enum {
    EFFECT_LANDMARK_SIZE = 4
};

/* destination = left OPERATION source. With two operands, `left` is the destination. */
struct effect {
    struct operand destination, left, source; /* a push names its place by the new stack pointer */
    int32_t stack_change; /* what it adds to the stack pointer, which then is not in `written` */
    uint32_t written;     /* a mask of registers, the destination included; a call's are not */
    uint8_t operation;    /* enum operation */
    uint8_t shift;        /* of OPERATION_INSERT, in bits */
    uint8_t second;       /* see `is_pair` */
    bool is_pair;         /* it also moves register `second` to or from the next piece of memory */
    bool keeps_flags;
    bool is_unusual;  /* valid, but far more likely to be data than part of a program */
    bool is_landmark; /* marks a place that indirect transfers may reach, as endbr64 and bti do */
    bool is_prologue; /* starts a function, in a form that data hardly ever has */
    bool is_page;     /* its constant is the first part of an address: see pair_addresses() */
};

/* Turns the effect of a pair into that of its second move. */
static inline void effect_take_second(struct effect *effect)
{
    bool is_store = effect->destination.kind == OPERAND_MEMORY;
    struct operand *memory = is_store ? &effect->destination : &effect->source;
    memory->offset += memory->size;
    struct operand *other = is_store ? &effect->source : &effect->destination;
    *other = (struct operand){.kind = effect->second == REGISTER_NONE ? OPERAND_CONSTANT
                                                                      : OPERAND_REGISTER,
                              .size = other->size,
                              .base = effect->second,
                              .index = REGISTER_NONE};
}
