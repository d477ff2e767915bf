/* The ways into and out of x86-64 copies: jumps, registers, and programs that want gs too. */
#include <asm/prctl.h>
#include <assert.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "arch/x86_64/host/relocator_notes.h"
#include "base/search.h"

enum {
    /* Compilers load the arguments of one call no further apart than this. */
    ARGUMENT_DISTANCE = 512,
};

bool relocator_is_available(void)
{
    return true;
}

void relocator_aim_call(uint8_t *bytes, uint64_t address, uint64_t target, unsigned size)
{
    int64_t distance = (int64_t)(target - address - size);
    int32_t narrow = (int32_t)distance;
    assert(narrow == distance);
    memcpy(bytes + size - sizeof(narrow), &narrow, sizeof(narrow));
}

void relocator_put_jump(uint8_t *bytes, uint64_t address, uint64_t target, unsigned size)
{
    bytes[0] = size == JUMP_SIZE ? OPCODE_JUMP : OPCODE_SHORT_JUMP;
    if (size == JUMP_SIZE) {
        relocator_aim_call(bytes, address, target, size);
        return;
    }
    bytes[1] = (uint8_t)(target - address - size);
    assert(relocator_jump_target(bytes, address) == target);
}

uint64_t relocator_jump_target(const uint8_t *bytes, uint64_t address)
{
    if (bytes[0] == OPCODE_SHORT_JUMP)
        return address + SHORT_JUMP_SIZE + (uint64_t)(int64_t)(int8_t)bytes[1];
    int32_t distance;
    memcpy(&distance, bytes + 1, sizeof(distance));
    return address + JUMP_SIZE + (uint64_t)(int64_t)distance;
}

const uint8_t *relocator_find_jump(const uint8_t *bytes, size_t size, uint64_t address,
                                   uint64_t target)
{
    for (size_t at = 0; at + JUMP_SIZE <= size; at++)
        if (bytes[at] == OPCODE_JUMP && relocator_jump_target(bytes + at, address + at) == target)
            return bytes + at;
    return NULL;
}

bool relocator_may_step(const uint8_t *bytes, size_t available)
{
    struct encoding encoding;
    struct instruction instruction;
    if (!encoding_decode(bytes, available, &encoding) ||
        !instruction_decode(bytes, available, 0, &instruction))
        return false;
    bool moves_flags = encoding.map == MAP_PRIMARY && (encoding.opcode | 1) == 0x9d;
    return !moves_flags && !instruction.repeats && instruction.end != END_SYSTEM;
}

void relocator_leave(const struct copy_point *point, uint64_t bias, const struct area_head *head,
                     uint64_t stack_top, struct registers *registers)
{
    struct user_regs_struct *values = &registers->values;
    if (point->borrowing == BORROW_SPILLED_TWO)
        values->rax = head->second_spill;
    if (point->borrowing == BORROW_SPILLED || point->borrowing == BORROW_SPILLED_TWO)
        values->rcx = head->spill;
    else if (point->borrowing == BORROW_PUSHED)
        values->rcx = stack_top;
    else if (point->borrowing == BORROW_SYSTEM && values->rcx == values->rip)
        values->rcx = point->address + bias;
    values->rsp += point->stack_excess;
    values->rip = point->address + bias;
}

void relocator_leave_gatekeeper(uint64_t start, const struct area_head *head,
                                struct registers *registers)
{
    struct user_regs_struct *values = &registers->values;
    values->rip = values->rip == start ? values->rcx : head->back;
    values->rcx = head->spill;
}

void relocator_move_system_call(struct registers *registers, uint64_t pointer)
{
    struct user_regs_struct *values = &registers->values;
    if (values->rcx == values->rip)
        values->rcx = pointer;
    values->rip = pointer;
}

uint64_t relocator_area(const struct registers *registers)
{
    return registers->values.gs_base;
}

void relocator_set_area(struct registers *registers, uint64_t area)
{
    registers->values.gs_base = area;
}

static bool has_wrgsbase(const uint8_t *code, size_t size)
{
    const uint8_t *end = code + size;
    for (const uint8_t *at = code; (at = search_bytes(at, (size_t)(end - at), BYTES("\x0f\xae")));
         at++)
        if (at - code >= 2 && end - at > 2 && at[-2] == 0xf3 && (at[-1] & 0xfe) == 0x48 &&
            (at[2] & 0xf8) == 0xd8)
            return true;
    return false;
}

/* syscall(SYS_arch_prctl, ARCH_SET_GS, ...) loads edi and esi. */
static bool has_generic_call(const uint8_t *code, size_t size)
{
    _Static_assert(ARCH_SET_GS == 0x1001 && SYS_arch_prctl == 0x9e, "the patterns hold them");
    const uint8_t *end = code + size;
    for (const uint8_t *at = code;
         (at = search_bytes(at, (size_t)(end - at), BYTES("\xbe\x01\x10\0\0"))); at++) {
        const uint8_t *first = at - MIN(at - code, ARGUMENT_DISTANCE);
        if (memmem(first, (size_t)MIN(end - first, 2L * ARGUMENT_DISTANCE),
                   BYTES("\xbf\x9e\0\0\0")))
            return true;
    }
    return false;
}

bool relocator_finds_rival(const uint8_t *code, size_t size)
{
    return has_wrgsbase(code, size) || has_generic_call(code, size);
}

uint32_t relocator_rival_call(void)
{
    return SYS_arch_prctl;
}

bool relocator_sets_area(long number, uint64_t first)
{
    return number == SYS_arch_prctl && (int)first == ARCH_SET_GS;
}

/* No instruction of the program's has a gs prefix, so the patterns are those of notes. */
void relocator_switch_off(uint8_t *code, size_t size)
{
    uint8_t *end = code + size;
    for (uint8_t *at = code; (at = memmem(at, (size_t)(end - at), BYTES(NOTE_START))); at++) {
        uint8_t *last = memmem(at, (size_t)MIN(end - at, SHORT_JUMP_REACH), BYTES(NOTE_END));
        if (!last)
            continue;
        uint16_t distance = (uint16_t)(last - at + (long)sizeof(NOTE_END) - 1 - SHORT_JUMP_SIZE);
        __asm__ volatile("movw %1, %0"
                         : "=m"(*(uint8_t(*)[SHORT_JUMP_SIZE])at)
                         : "r"((uint16_t)(OPCODE_SHORT_JUMP | distance << 8)));
    }
}
