/* The registers and system call convention of x86-64 Linux. */
#include "arch/machine.h"

#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>

#include "x86_64.h"

#include "base/search.h"

enum {
    CODE_SEGMENT_64 = 0x33,
    MOVE_TO_EAX = 0xb8,
    PREFIX_FOR_R8 = 0x41,
    /* Compilers put the loading of arguments between that of the number and the call. */
    CALL_SETUP_MAX_SIZE = 128,
};

bool machine_is_trap(code_unit unit)
{
    return unit == BREAKPOINT;
}

bool machine_is_trap_code(int code)
{
    return code == SI_KERNEL;
}

bool machine_ends_stepped_call(const siginfo_t *trap)
{
    return trap->si_code == TRAP_BRKPT;
}

void registers_pass_exclusive(struct registers *registers, const uint8_t *code,
                              struct exclusive_store *store)
{
    (void)registers, (void)code;
    store->size = 0;
}

bool machine_get_registers(pid_t tid, struct registers *registers)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

bool machine_set_registers(pid_t tid, const struct registers *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

bool machine_set_pointer(pid_t tid, uint64_t pointer)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rip), pointer) == 0;
}

uint16_t machine_branch_test(uint8_t condition, const uint8_t *bytes)
{
    (void)bytes;
    return condition;
}

bool registers_pass_test(const struct registers *registers, uint16_t test)
{
    return PASSES_TEST(&registers->values, test);
}

uint64_t registers_pointer(const struct registers *registers)
{
    return registers->values.rip;
}

uint64_t registers_stack(const struct registers *registers)
{
    return registers->values.rsp;
}

uint64_t registers_link(const struct registers *registers)
{
    (void)registers;
    return 0;
}

void registers_set_pointer(struct registers *registers, uint64_t pointer)
{
    registers->values.rip = pointer;
}

void registers_pop(struct registers *registers)
{
    registers->values.rsp += sizeof(uint64_t);
}

bool registers_are_native(const struct registers *registers)
{
    return registers->values.cs == CODE_SEGMENT_64;
}

long registers_call(const struct registers *registers)
{
    return registers_are_native(registers) ? (long)registers->values.orig_rax : -1;
}

long registers_next_call(const struct registers *registers)
{
    return (long)registers->values.rax;
}

uint64_t registers_argument(const struct registers *registers, unsigned index)
{
    const struct user_regs_struct *values = &registers->values;
    const uint64_t arguments[CALL_ARGUMENTS] = {values->rdi, values->rsi, values->rdx,
                                                values->r10, values->r8,  values->r9};
    return arguments[index];
}

void registers_set_argument(struct registers *registers, unsigned index, uint64_t value)
{
    struct user_regs_struct *values = &registers->values;
    unsigned long long *arguments[CALL_ARGUMENTS] = {&values->rdi, &values->rsi, &values->rdx,
                                                     &values->r10, &values->r8,  &values->r9};
    *arguments[index] = value;
}

int64_t registers_result(const struct registers *registers)
{
    return (int64_t)registers->values.rax;
}

/* The instruction leaves the address after itself in rcx. */
bool registers_have_returned(const struct registers *registers)
{
    return registers_call(registers) >= 0 && registers->values.rip == registers->values.rcx;
}

void registers_set_result(struct registers *registers, int64_t result)
{
    registers->values.rax = (uint64_t)result;
}

void registers_forget_call(struct registers *registers)
{
    registers->values.orig_rax = UINT64_MAX;
}

void registers_prepare_call(struct registers *registers, uint64_t pointer, long number,
                            const uint64_t arguments[CALL_ARGUMENTS])
{
    registers->values.rip = pointer;
    registers->values.rax = (uint64_t)number;
    registers_forget_call(registers);
    for (unsigned index = 0; index < CALL_ARGUMENTS; index++)
        registers_set_argument(registers, index, arguments[index]);
}

int machine_hidden_protection(pid_t tid, uint64_t address)
{
    (void)tid, (void)address;
    return 0;
}

bool machine_is_native(uint32_t audit_architecture)
{
    return audit_architecture == AUDIT_ARCH_X86_64;
}

static bool leads_to_system_call(const uint8_t *code, size_t size)
{
    struct instruction instruction;
    for (size_t at = 0; at < CALL_SETUP_MAX_SIZE; at += instruction.size) {
        /* Zeros would be the rest of a longer constant, and another load the real one. */
        if (!instruction_decode(code + at, size - at, 0, &instruction) || !code[at] ||
            (at && code[at] == MOVE_TO_EAX))
            return false;
        if (instruction.end != END_FALL && instruction.end != END_BRANCH)
            return instruction.size == SYSTEM_CALL_SIZE &&
                   memcmp(code + at, SYSTEM_CALL_BYTES, SYSTEM_CALL_SIZE) == 0;
    }
    return false;
}

const uint8_t *machine_find_call(const uint8_t *code, size_t size, uint32_t number)
{
    uint8_t load[CALL_NUMBER_SIZE] = {MOVE_TO_EAX};
    memcpy(load + 1, &number, sizeof(number));
    const uint8_t *end = code + size;
    for (const uint8_t *at = code; (at = search_bytes(at, (size_t)(end - at), load, sizeof(load)));
         at++)
        if ((at == code || at[-1] != PREFIX_FOR_R8) && leads_to_system_call(at, (size_t)(end - at)))
            return at;
    return NULL;
}

void registers_load_call_number(struct registers *registers, uint64_t pointer, uint32_t number)
{
    registers->values.rax = number;
    registers->values.rip = pointer + CALL_NUMBER_SIZE;
}

const uint8_t *machine_find_lone_return(const uint8_t *code, size_t size)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    size_t start =
        size > sizeof(endbr64) && memcmp(code, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
    struct instruction instruction;
    bool returns = instruction_decode(code + start, size - start, 0, &instruction) &&
                   instruction.end == END_RETURN;
    return returns ? code + start : NULL;
}
