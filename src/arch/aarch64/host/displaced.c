/*
 * Passing a breakpoint without lifting it. All that depends on its own address is done to the
 * registers. Any other instruction runs from a copy, which a jump back follows.
 */
#include "aarch64.h"
#include "arch/aarch64/encoding.h"
#include "arch/machine.h"

uint16_t machine_branch_test(uint8_t condition, const uint8_t *bytes)
{
    if (condition < CONDITION_ZERO || condition == CONDITION_OTHER)
        return condition;
    uint32_t word = code_unit_at(bytes), test = a64_first(word) << 1 | (condition & 1);
    if (condition < CONDITION_BIT_CLEAR)
        return (uint16_t)(test | AARCH64_TEST_ZERO | word >> 31 << 6);
    return (uint16_t)(test | AARCH64_TEST_BIT | (word >> 31 << 5 | a64_bits(word, 19, 5)) << 6);
}

bool registers_pass_test(const struct registers *registers, uint16_t test)
{
    return PASSES_TEST(&registers->values, test);
}

void registers_pass_exclusive(struct registers *registers, const uint8_t *code,
                              struct exclusive_store *store)
{
    uint32_t word = code_unit_at(code);
    __u64 *values = registers->values.regs;
    uint64_t first = aarch64_register(values, a64_first(word)),
             second = aarch64_register(values, a64_second(word));
    size_t size = a64_access_size(word, A64_EXCLUSIVE);
    store->address =
        a64_base(word) == A64_STACK_OR_ZERO ? registers->values.sp : values[a64_base(word)];
    store->size = a64_bit(word, 21) ? 2 * size : size;
    memcpy(store->bytes, &first, size);
    memcpy(store->bytes + size, &second, size);
    if (a64_index(word) != A64_STACK_OR_ZERO)
        values[a64_index(word)] = 0;
    registers->values.pc += A64_SIZE;
}

bool displaced_emulate(const struct instruction *instruction, const uint8_t *bytes,
                       struct registers *registers)
{
    if (instruction->fit != PROBE_EMULATED)
        return false;
    uint32_t word = code_unit_at(bytes);
    uint64_t next = instruction->address + A64_SIZE, target = instruction->target;
    __u64 *values = registers->values.regs;
    if (instruction->end == END_FALL) {
        if (a64_first(word) != A64_STACK_OR_ZERO)
            values[a64_first(word)] =
                a64_named_address(word, a64_form_of(word), instruction->address);
        target = next;
    } else if (instruction->end == END_BRANCH) {
        if (!registers_pass_test(registers, machine_branch_test(instruction->condition, bytes)))
            target = next;
    } else if (instruction->end != END_JUMP && instruction->end != END_CALL) {
        target = aarch64_register(values, a64_base(word));
    }
    if (instruction->end == END_CALL || instruction->end == END_INDIRECT_CALL)
        values[A64_LINK] = next;
    registers_set_pointer(registers, target);
    return true;
}

bool displaced_build(const struct instruction *instruction, const uint8_t *bytes, uint64_t address,
                     uint8_t code[DISPLACED_SIZE])
{
    int64_t distance = (int64_t)(instruction->address - address);
    code_unit_put(code, code_unit_at(bytes));
    code_unit_put(code + A64_SIZE, 0x14000000 | (uint32_t)(distance / A64_SIZE & 0x3ffffff));
    return distance >= -DISPLACED_REACH && distance <= DISPLACED_REACH;
}

bool displaced_leave(const struct instruction *instruction, uint64_t offset,
                     struct registers *registers)
{
    registers->values.pc = instruction->address + offset;
    return offset;
}
