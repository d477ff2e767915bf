/*
 * Copies of instructions that run at another address. A call must push the address that follows
 * the original, so it becomes a push and a jump:
 *
 *     any other        call TARGET          call *OPERAND
 *     -------------    -----------------    -----------------
 *     INSTRUCTION      push next(%rip)      push OPERAND
 *     jmp NEXT         jmp TARGET           pop -16(%rsp)
 *                                           push next(%rip)
 *                                           jmp *-8(%rsp)
 */
#include <string.h>

#include "arch/machine.h"

enum {
    NEXT_OFFSET = DISPLACED_SIZE - sizeof(uint64_t),
    PUSH_NEXT_SIZE = 6,
    JUMP_SIZE = 5,
    CALL_TO_PUSH = (0x2 ^ 0x6) << 3, /* in the ModRM byte of opcode ff */
};

static const uint8_t pop_below[] = {0x8f, 0x44, 0x24, 0xf0};
static const uint8_t jump_below[] = {0xff, 0x64, 0x24, 0xf8};

struct copy {
    uint8_t *code;
    uint64_t address;
    size_t size;
    bool is_in_reach;
};

static void append(struct copy *copy, const void *bytes, size_t size)
{
    memcpy(copy->code + copy->size, bytes, size);
    copy->size += size;
}

/* Aims the displacement at `offset`, which belongs to the last instruction. */
static void aim(struct copy *copy, size_t offset, uint64_t target)
{
    int64_t distance = (int64_t)(target - (copy->address + copy->size));
    int32_t displacement = (int32_t)distance;
    copy->is_in_reach &= displacement == distance;
    memcpy(copy->code + offset, &displacement, sizeof(displacement));
}

static void append_jump(struct copy *copy, uint64_t target)
{
    append(copy, (uint8_t[JUMP_SIZE]){0xe9}, JUMP_SIZE);
    aim(copy, copy->size - sizeof(int32_t), target);
}

static void append_push_next(struct copy *copy, uint64_t next)
{
    append(copy, (uint8_t[PUSH_NEXT_SIZE]){0xff, 0x35}, PUSH_NEXT_SIZE);
    aim(copy, copy->size - sizeof(int32_t), copy->address + NEXT_OFFSET);
    memcpy(copy->code + NEXT_OFFSET, &next, sizeof(next));
}

static void turn_call_into_push(struct copy *copy)
{
    size_t opcode = 0;
    /* A bnd prefix means nothing to a push, so it becomes the null prefix ds. */
    for (; copy->code[opcode] != 0xff; opcode++)
        if (copy->code[opcode] == 0xf2)
            copy->code[opcode] = 0x3e;
    copy->code[opcode + 1] ^= CALL_TO_PUSH;
}

bool displaced_build(const struct instruction *instruction, const uint8_t *bytes, uint64_t address,
                     uint8_t code[DISPLACED_SIZE])
{
    struct copy copy = {.code = code, .address = address, .is_in_reach = true};
    uint64_t next = instruction->address + instruction->size;
    memset(code, BREAKPOINT_BYTE, DISPLACED_SIZE);
    if (instruction->end == END_CALL) {
        append_push_next(&copy, next);
        append_jump(&copy, instruction->target);
        return copy.is_in_reach;
    }
    append(&copy, bytes, instruction->size);
    if (instruction->data_offset)
        aim(&copy, instruction->data_offset, instruction->data);
    if (instruction->end == END_INDIRECT_CALL) {
        turn_call_into_push(&copy);
        append(&copy, pop_below, sizeof(pop_below));
        append_push_next(&copy, next);
        append(&copy, jump_below, sizeof(jump_below));
    } else {
        append_jump(&copy, next);
    }
    return copy.is_in_reach;
}

bool displaced_leave(const struct instruction *instruction, uint64_t offset,
                     struct registers *registers)
{
    bool is_call = instruction->end == END_CALL || instruction->end == END_INDIRECT_CALL;
    bool is_past = offset && !is_call;
    bool has_popped =
        instruction->end == END_INDIRECT_CALL && offset == instruction->size + sizeof(pop_below);
    /* Half a call has only written below the stack pointer, so it can be taken back. */
    if (is_call && offset && !has_popped)
        registers->values.rsp += sizeof(uint64_t);
    registers->values.rip = instruction->address + (is_past ? instruction->size : 0);
    return is_past;
}
