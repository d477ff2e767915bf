/* The registers and system call convention of x86-64 Linux. */
#include "cfg/machine.h"

#include <linux/audit.h>
#include <string.h>

enum {
    CODE_SEGMENT_64 = 0x33,
};

uint64_t registers_pointer(const struct registers *registers)
{
    return registers->values.rip;
}

uint64_t registers_stack(const struct registers *registers)
{
    return registers->values.rsp;
}

uint64_t registers_flags(const struct registers *registers)
{
    return registers->values.eflags;
}

void registers_set_pointer(struct registers *registers, uint64_t pointer)
{
    registers->values.rip = pointer;
}

void registers_return(struct registers *registers, uint64_t caller)
{
    registers->values.rip = caller;
    registers->values.rsp += sizeof(caller);
}

long registers_call(const struct registers *registers)
{
    return registers->values.cs == CODE_SEGMENT_64 ? (long)registers->values.orig_rax : -1;
}

uint64_t registers_argument(const struct registers *registers, unsigned index)
{
    const struct user_regs_struct *values = &registers->values;
    const uint64_t arguments[CALL_ARGUMENTS] = {values->rdi, values->rsi, values->rdx,
                                                values->r10, values->r8,  values->r9};
    return arguments[index];
}

void registers_set_first_argument(struct registers *registers, uint64_t value)
{
    registers->values.rdi = value;
}

int64_t registers_result(const struct registers *registers)
{
    return (int64_t)registers->values.rax;
}

void registers_set_result(struct registers *registers, int64_t result)
{
    registers->values.rax = (uint64_t)result;
}

void registers_prepare_call(struct registers *registers, uint64_t gate, long number,
                            const uint64_t arguments[CALL_ARGUMENTS])
{
    struct user_regs_struct *values = &registers->values;
    values->rip = gate;
    values->rax = (uint64_t)number;
    /* Keeps the kernel from restarting a call that the thread was in. */
    values->orig_rax = UINT64_MAX;
    values->rdi = arguments[0];
    values->rsi = arguments[1];
    values->rdx = arguments[2];
    values->r10 = arguments[3];
    values->r8 = arguments[4];
    values->r9 = arguments[5];
}

bool machine_is_native(uint32_t audit_architecture)
{
    return audit_architecture == AUDIT_ARCH_X86_64;
}

const uint8_t *machine_find_gate(const uint8_t *code, size_t size)
{
    return memmem(code, size, "\x0f\x05", 2);
}

bool machine_only_returns(const uint8_t *code, size_t size)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    size_t start =
        size > sizeof(endbr64) && memcmp(code, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
    struct instruction instruction;
    return instruction_decode(code + start, size - start, 0, &instruction) &&
           instruction.end == END_RETURN;
}
