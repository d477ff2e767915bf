/*
 * The executable bytes of a file, numbered by 32-bit positions, and what is known about each. The
 * graph under construction lives in these marks, so a block never has to be split.
 */
#pragma once

#include "arch/effect.h"
#include "arch/instruction.h"
#include "binary/binary.h"
#include "cfg/graph.h"

enum mark {
    MARK_INSTRUCTION = 1 << 0, /* an instruction that control reaches starts here */
    MARK_INSIDE = 1 << 1,      /* a later byte of one */
    MARK_FALLS = 1 << 2,       /* control goes on to the next instruction, if only after a call */
    MARK_RETURNS = 1 << 3,     /* a path leads from here to a return */
    MARK_LEADER = 1 << 4,      /* starts a block */
    MARK_OPEN = 1 << 5,
    MARK_ENTRY = 1 << 6,  /* starts a function or a cold part */
    MARK_CALLED = 1 << 7, /* an entry for certain */
    MARK_LANDING_PAD = 1 << 8,
    MARK_REGION = 1 << 9, /* starts a region */
    MARK_SWEPT = 1 << 10, /* an instruction starts here if its region is read straight through */
    MARK_POINTED_AT = 1 << 11, /* something holds what may be this address */
    MARK_READ = 1 << 12,       /* an instruction uses this address as that of data */
    MARK_DATA = 1 << 13,       /* part of a data symbol or a jump table */
    MARK_RELOCATED = 1 << 14,
    MARK_TABLE_TARGET = 1 << 15,
};

/* A byte that spares decoding an instruction again. 0 stands for none, or not yet known. */
enum shape {
    SHAPE_SIZE = 0x0f,
    SHAPE_FIT = 0x30,
    SHAPE_FIT_SHIFT = 4,
    SHAPE_NOP = 0x40,
    SHAPE_NOTABLE = 0x80, /* it transfers control or names an address in the code */
};

/* Unused positions surround each area, so a look at an instruction's neighbours needs no check. */
struct area {
    uint64_t address;
    const uint8_t *bytes;
    uint32_t start, end;
    bool holds_data; /* a whole segment, with headers and constants in it */
};

enum link_kind {
    LINK_JUMP, /* any transfer within a function, other than falling through */
    LINK_CALL, /* a call that waits to learn whether its callee returns */
};

/* Chained by target. */
struct link {
    uint32_t source, next;
    uint8_t kind; /* enum link_kind */
};

struct code {
    ARRAY(struct area) areas;
    uint32_t size;
    bool has_fixed_address, has_relocations;
    uint16_t *marks;
    uint8_t *shapes;
    uint32_t *first_links; /* 0 ends a chain */
    ARRAY(struct link) links;
};

MUST_CHECK struct error *code_init(struct code *code, const struct binary *binary);
void code_free(struct code *code);

/* NO_ID if the address is not executable. */
static inline uint32_t code_position(const struct code *code, uint64_t address)
{
    uint32_t count = ARRAY_COUNT_UP_TO(code->areas, address, address);
    if (!count)
        return NO_ID;
    const struct area *area = &code->areas.items[count - 1];
    uint64_t offset = address - area->address;
    return offset < area->end - area->start ? area->start + (uint32_t)offset : NO_ID;
}

/* `position` lies in the area, or just past it. */
static inline const struct area *code_area(const struct code *code, uint32_t position)
{
    return &code->areas.items[ARRAY_COUNT_UP_TO(code->areas, start, position) - 1];
}

static inline uint64_t code_address(const struct code *code, uint32_t position)
{
    const struct area *area = code_area(code, position);
    return area->address + (position - area->start);
}

static inline const uint8_t *code_bytes(const struct code *code, uint32_t position)
{
    const struct area *area = code_area(code, position);
    return area->bytes + (position - area->start);
}

/* Of an instruction whose shape is known. */
static inline uint32_t code_next(const struct code *code, uint32_t position)
{
    return position + (code->shapes[position] & SHAPE_SIZE);
}

/* An instruction that the loader patches is unsafe to probe, and its target lies nowhere. */
bool code_decode(const struct code *code, uint32_t position, struct instruction *instruction);
bool code_effect(const struct code *code, uint32_t position, struct effect *effect);

uint8_t code_shape_of(const struct code *code, const struct instruction *instruction);

/* Decodes and remembers it if need be. */
uint8_t code_shape(struct code *code, uint32_t position);

/* The marks of `size` bytes together. */
unsigned code_marks_of(const struct code *code, uint32_t position, uint32_t size);

/* Marks those of the bytes that lie in the area of the first. */
void code_mark_bytes(struct code *code, uint64_t address, uint64_t size, enum mark mark);

/*
 * The nearest instruction before `after` that has all of `marks` and ends at `position`, or NO_ID.
 * There are several only where instructions overlap.
 */
static inline uint32_t code_previous(const struct code *code, uint32_t position, uint32_t after,
                                     unsigned marks)
{
    marks |= MARK_INSTRUCTION;
    if (after != position && !(code->marks[after] & MARK_INSIDE))
        return NO_ID;
    for (uint32_t start = after - 1; position - start <= INSTRUCTION_MAX_SIZE; start--) {
        if ((code->marks[start] & marks) == marks && code_next(code, start) == position)
            return start;
        if (!(code->marks[start] & MARK_INSIDE))
            break;
    }
    return NO_ID;
}

/* The instruction from which control falls to `position`, or NO_ID. */
static inline uint32_t code_falls_from(const struct code *code, uint32_t position)
{
    return code_previous(code, position, position, MARK_FALLS);
}

MUST_CHECK struct error *code_link(struct code *code, uint32_t source, uint32_t target,
                                   enum link_kind kind);

/* Passes nops, traps and zeros that no block holds, up to `limit` at most. */
uint32_t code_skip_padding(const struct code *code, uint32_t position, uint32_t limit);
