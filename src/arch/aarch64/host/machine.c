/* The registers and system call convention of AArch64 Linux. */
#include "arch/machine.h"

#include <linux/audit.h>

#include "arch/aarch64/encoding.h"

enum {
    CALL_NUMBER = 8,       /* x8 */
    BRANCH_TYPE = 3 << 10, /* in pstate: the kind of landing pad that must come next */
    /* Compilers put the loading of arguments between that of the number and the call. */
    CALL_SETUP_MAX_SIZE = 128,
};

bool machine_is_trap(code_unit unit)
{
    return (unit & 0xffe0001f) == 0xd4200000;
}

/* The code of uprobes takes a brk of its own number that it does not know, and sends SI_KERNEL. */
bool machine_is_trap_code(int code)
{
    return code == TRAP_BRKPT || code == SI_KERNEL;
}

bool machine_ends_stepped_call(const siginfo_t *trap)
{
    return trap->si_code == SI_USER && !trap->si_pid;
}

uint64_t registers_pointer(const struct registers *registers)
{
    return registers->values.pc;
}

uint64_t registers_stack(const struct registers *registers)
{
    return registers->values.sp;
}

uint64_t registers_link(const struct registers *registers)
{
    return registers->values.regs[A64_LINK];
}

void registers_set_pointer(struct registers *registers, uint64_t pointer)
{
    if (pointer != registers->values.pc)
        registers->values.pstate &= ~(uint64_t)BRANCH_TYPE;
    registers->values.pc = pointer;
}

void registers_pop(struct registers *registers)
{
    (void)registers;
}

bool registers_are_native(const struct registers *registers)
{
    return registers->is_native;
}

long registers_call(const struct registers *registers)
{
    return registers->call;
}

long registers_next_call(const struct registers *registers)
{
    return (int)registers->values.regs[CALL_NUMBER];
}

uint64_t registers_argument(const struct registers *registers, unsigned index)
{
    return index ? registers->values.regs[index] : registers->first_argument;
}

void registers_set_argument(struct registers *registers, unsigned index, uint64_t value)
{
    if (index == 0)
        registers->first_argument = value;
    if (index || !registers->has_returned)
        registers->values.regs[index] = value;
}

int64_t registers_result(const struct registers *registers)
{
    return (int64_t)registers->values.regs[0];
}

bool registers_have_returned(const struct registers *registers)
{
    return registers->has_returned && registers->call >= 0;
}

void registers_set_result(struct registers *registers, int64_t result)
{
    registers->values.regs[0] = (uint64_t)result;
}

void registers_forget_call(struct registers *registers)
{
    registers->call = -1;
}

void registers_prepare_call(struct registers *registers, uint64_t pointer, long number,
                            const uint64_t arguments[CALL_ARGUMENTS])
{
    registers_set_pointer(registers, pointer);
    registers->values.regs[CALL_NUMBER] = (uint64_t)number;
    registers_forget_call(registers);
    registers->has_returned = false;
    for (unsigned index = 0; index < CALL_ARGUMENTS; index++)
        registers_set_argument(registers, index, arguments[index]);
}

bool machine_is_native(uint32_t audit_architecture)
{
    return audit_architecture == AUDIT_ARCH_AARCH64;
}

static bool leads_to_system_call(const uint8_t *code, size_t size)
{
    uint32_t word;
    for (size_t at = A64_SIZE;
         at < CALL_SETUP_MAX_SIZE && a64_fetch(code + at, size - at, 0, &word); at += A64_SIZE) {
        enum a64_form form = a64_form_of(word);
        bool is_branch = form >= A64_BRANCH_FLAGS && form <= A64_BRANCH_BIT;
        if (form <= A64_UNDEFINED || a64_written(word, form) >> CALL_NUMBER & 1 ||
            (form >= A64_JUMP && form <= A64_EXCEPTION && !is_branch))
            return word == A64_SYSTEM_CALL;
    }
    return false;
}

const uint8_t *machine_find_call(const uint8_t *code, size_t size, uint32_t number)
{
    uint32_t word, load = 0xd2800000 | number << 5 | CALL_NUMBER; /* movz, to x8 or to w8 */
    for (size_t at = -(uintptr_t)code % A64_SIZE;
         at < size && a64_fetch(code + at, size - at, 0, &word); at += A64_SIZE)
        if ((word | 1U << 31) == load && leads_to_system_call(code + at, size - at))
            return code + at;
    return NULL;
}

void registers_load_call_number(struct registers *registers, uint64_t pointer, uint32_t number)
{
    registers->values.regs[CALL_NUMBER] = number;
    registers_set_pointer(registers, pointer + CALL_NUMBER_SIZE);
}

const uint8_t *machine_find_lone_return(const uint8_t *code, size_t size)
{
    uint32_t word;
    size_t start = a64_fetch(code, size, 0, &word) && word == 0xd503245f /* bti c */ ? A64_SIZE : 0;
    return a64_fetch(code + start, size - start, 0, &word) && word == A64_RETURN ? code + start
                                                                                 : NULL;
}
