/* No flag may change, so this adds by lea, and compares by jrcxz with a key's complement. */
#include "arch/x86_64/host/relocator_pairs.h"

#include <assert.h>
#include <string.h>

/* A 32-bit offset in the area follows each. */
#define AREA_STORE_RAX "\x65\x48\x89\x04\x25" /* mov %rax, %gs:OFFSET */
#define AREA_LOAD_RAX "\x65\x48\x8b\x04\x25"  /* mov %gs:OFFSET, %rax */
#define SLOT_LOAD_RCX "\x65\x48\x8b\x0c\xcd"  /* mov %gs:OFFSET(,%rcx,8), %rcx */
#define SLOT_LOAD_RAX "\x65\x48\x8b\x04\xcd"  /* mov %gs:OFFSET(,%rcx,8), %rax */
#define SLOT_STORE_RAX "\x65\x48\x89\x04\xcd" /* mov %rax, %gs:OFFSET(,%rcx,8) */
#define SLOT_SET "\x65\x48\xc7\x04\xcd"       /* movq $IMMEDIATE, %gs:OFFSET(,%rcx,8) */

/* A distance of one byte ends each. */
#define JUMP "\xeb\0"
#define JUMP_IF_RCX_ZERO "\xe3\0"
#define JUMP_IF_ECX_ZERO "\x67\xe3\0"

#define COMPLEMENT_RAX "\x48\xf7\xd0" /* not %rax */

enum {
    GROUP_CALL = 2,
    GROUP_JUMP = 4,
    REGISTER_RCX = 1,
};

struct assembly {
    struct pair_note *note;
    const struct pair_site *site;
    uint64_t pointer;
    unsigned size;
};

static void append(struct assembly *code, const void *bytes, size_t size)
{
    assert(code->size + size <= sizeof(code->note->bytes));
    memcpy(code->note->bytes + code->size, bytes, size);
    code->size += (unsigned)size;
    code->note->starts[code->note->count] = (uint8_t)code->size;
}

/* Starts an instruction, and gives where it ends. */
static unsigned add(struct assembly *code, const uint8_t *bytes, size_t size)
{
    assert(code->note->count < PAIR_NOTE_INSTRUCTIONS_MAX);
    code->note->count++;
    append(code, bytes, size);
    return code->size;
}

static void add_with(struct assembly *code, const uint8_t *bytes, size_t size, size_t value)
{
    add(code, bytes, size);
    append(code, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

/* Aims the short jump that ends at `end`. */
static void aim_jump(struct assembly *code, unsigned end, unsigned target)
{
    int distance = (int)target - (int)end;
    assert(distance == (int8_t)distance);
    code->note->bytes[end - 1] = (uint8_t)distance;
}

/* Ends an instruction in its distance to `address`. */
static void append_distance(struct assembly *code, uint64_t address)
{
    int64_t distance = (int64_t)(address - (code->pointer + code->size + sizeof(int32_t)));
    code->note->is_out_of_reach |= distance != (int32_t)distance;
    append(code, &(int32_t){(int32_t)distance}, sizeof(int32_t));
}

/* A mov from the instruction's operand to rcx. It faults where the instruction would. */
static void load_target(struct assembly *code, const uint8_t *bytes,
                        const struct encoding *encoding, uint64_t address)
{
    uint8_t start[5], *at = start;
    if (encoding->prefixes & PREFIX_THREAD_SEGMENT)
        *at++ = 0x64;
    if (encoding->prefixes & PREFIX_ADDRESS_SIZE)
        *at++ = 0x67;
    *at++ = 0x48 | (encoding->rex & (REX_X | REX_B));
    *at++ = 0x8b;
    *at++ = (encoding->modrm & 0xc7) | REGISTER_RCX << 3;
    add(code, start, (size_t)(at - start));
    const uint8_t *end = bytes + encoding->size;
    const uint8_t *rest = (const uint8_t *)memchr(bytes, 0xff, encoding->size) + 2;
    if (encoding_is_relative(encoding))
        append_distance(code, address + encoding->size + (uint64_t)(int64_t)encoding->displacement);
    else
        append(code, rest, (size_t)(end - rest));
}

/* From the distance in rax, to twice its slot's number in rcx. */
static void find_slot(struct assembly *code)
{
    _Static_assert(2 * PAIR_SLOTS == 1 << 16 && sizeof(struct pair_slot) == 2 * 8, "as addressed");
    add_with(code, BYTES("\x8d\x8c\x00"), 2UL * code->site->salt); /* lea SALT(%rax,%rax), %ecx */
    add(code, BYTES("\x0f\xb7\xc9"));                              /* movzwl %cx, %ecx */
}

static void load_key(struct assembly *code)
{
    find_slot(code);
    add_with(code, BYTES(SLOT_LOAD_RCX), code->site->table + offsetof(struct pair_slot, key));
}

static void restore_rax(struct assembly *code)
{
    add_with(code, BYTES(AREA_LOAD_RAX), offsetof(struct area_head, second_spill));
}

/*
 * For a pair that has no slot. Gives the end of the jump by which it leaves the note.
 * relocator_switch_off() leads past the first NOTE_END, which must be near the start.
 */
static unsigned claim_slot(struct assembly *code)
{
    /* Far targets differ from one process to the next, and would fill the table. */
    add(code, BYTES("\x48\x89\xc1")); /* mov %rax, %rcx */
    add(code, BYTES("\x48\x0f\xc9")); /* bswap %rcx */
    unsigned if_near = add(code, BYTES(JUMP_IF_ECX_ZERO)), way_out = code->size;
    restore_rax(code);
    add(code, BYTES(NOTE_END));
    assert(sizeof(NOTE_START) - 1 + code->size <= SHORT_JUMP_REACH);
    unsigned leaving = add(code, BYTES(JUMP));

    aim_jump(code, if_near, code->size);
    load_key(code);
    unsigned if_free = add(code, BYTES(JUMP_IF_RCX_ZERO));
    aim_jump(code, add(code, BYTES(JUMP)), way_out);

    /* The key comes last, since the thread may be killed at any instruction. */
    aim_jump(code, if_free, code->size);
    find_slot(code);
    add_with(code, BYTES(SLOT_SET), code->site->table + offsetof(struct pair_slot, count));
    append(code, &(uint32_t){1}, sizeof(uint32_t));
    add(code, BYTES(COMPLEMENT_RAX));
    add_with(code, BYTES(SLOT_STORE_RAX), code->site->table + offsetof(struct pair_slot, key));
    aim_jump(code, add(code, BYTES(JUMP)), way_out);
    return leaving;
}

bool pair_note_fits(const struct encoding *encoding)
{
    return encoding->map == MAP_PRIMARY && !encoding->is_vector && encoding->opcode == 0xff &&
           (encoding_group(encoding) == GROUP_CALL || encoding_group(encoding) == GROUP_JUMP) &&
           !(encoding->prefixes & (PREFIX_OPERAND_SIZE | PREFIX_LOCK));
}

void pair_note_make(struct pair_note *note, const struct pair_site *site, const uint8_t *bytes,
                    const struct encoding *encoding, uint64_t address, uint64_t pointer)
{
    *note = (struct pair_note){0};
    struct assembly *code = &(struct assembly){note, site, pointer, 0};
    add_with(code, BYTES(AREA_STORE_RAX), offsetof(struct area_head, second_spill));
    load_target(code, bytes, encoding, address);
    add(code, BYTES("\x48\x8d\x05")); /* lea BASE(%rip), %rax */
    append_distance(code, site->base);
    add(code, BYTES(COMPLEMENT_RAX));
    add(code, BYTES("\x48\x8d\x44\x08\x01")); /* lea 1(%rax,%rcx), %rax */
    load_key(code);
    add(code, BYTES("\x48\x8d\x4c\x08\x01")); /* lea 1(%rax,%rcx), %rcx */
    unsigned if_same = add(code, BYTES(JUMP_IF_RCX_ZERO));
    unsigned leaving = claim_slot(code);

    aim_jump(code, if_same, code->size);
    find_slot(code);
    add_with(code, BYTES(SLOT_LOAD_RAX), site->table + offsetof(struct pair_slot, count));
    add(code, BYTES("\x48\x8d\x40\x01")); /* lea 1(%rax), %rax */
    add_with(code, BYTES(SLOT_STORE_RAX), site->table + offsetof(struct pair_slot, count));
    restore_rax(code);
    aim_jump(code, leaving, code->size + sizeof(NOTE_END) - 1);
}
