/*
 * What a debugger must know of the host's processor and its system calls. The host's own
 * arch/NAME/host/ implements it, and its host.h defines:
 *
 *   code_unit             the smallest instruction, and what a breakpoint replaces
 *   BREAKPOINT            the unit that uprobes use too
 *   BREAKPOINT_ADVANCE    how far past a breakpoint the thread stands that has run it
 *   FAULTING_UNIT         an instruction that raises FAULTING_SIGNAL, and is no breakpoint
 *   STEP_FLAG             that a step sets where FLAG_PUSHING_UNIT shows it to the program, or 0
 *   SYSTEM_CALL_BYTES, RETURN_BYTES
 *   CALL_NUMBER_SIZE      of the instruction that machine_find_call() finds
 *   RED_ZONE_SIZE         below the stack pointer, and the program's to use
 *   INJECTED_CALL_SIZE    of the stack that Go's handlers take to make a thread call a function
 *   DISPLACED_SIZE        of a copy of an instruction
 *   DISPLACED_REACH       how far that may lie from what its instruction names
 *   KERNEL_FORGETS_CALLS  whether registers_call() guesses at a signal's stop, and lacks argument 0
 *   HAS_EXCLUSIVE_STORES  see enum exclusive
 *   struct registers      whose `values` are as PTRACE_GETREGSET gives them
 */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "arch/instruction.h"

#if defined(__x86_64__)
#include "arch/x86_64/host/host.h"
#elif defined(__aarch64__)
#include "arch/aarch64/host/host.h"
#endif

enum {
    SYSTEM_CALL_SIZE = sizeof(SYSTEM_CALL_BYTES) - 1,
    BREAKPOINT_SIZE = sizeof(code_unit),
    CALL_ARGUMENTS = 6,
};

static inline code_unit code_unit_at(const uint8_t *bytes)
{
    code_unit unit;
    memcpy(&unit, bytes, sizeof(unit));
    return unit;
}

static inline void code_unit_put(uint8_t *bytes, code_unit unit)
{
    memcpy(bytes, &unit, sizeof(unit));
}

/* Whether it is a breakpoint of any kind, such as a debugger's or the program's own. */
bool machine_is_trap(code_unit unit);

/* Whether a SIGTRAP with this si_code comes from one. */
bool machine_is_trap_code(int code);

/* Whether this SIGTRAP tells that a single step has run a system call. */
bool machine_ends_stepped_call(const siginfo_t *trap);

struct exclusive_store {
    uint64_t address, size;
    uint8_t bytes[16];
};

/* Says what the exclusive store at `code` writes, and gives the registers its success. */
void registers_pass_exclusive(struct registers *registers, const uint8_t *code,
                              struct exclusive_store *store);

/* Of a thread in a ptrace stop. They return false, with errno set, if that fails. */
bool machine_get_registers(pid_t tid, struct registers *registers);
bool machine_set_registers(pid_t tid, const struct registers *registers);
bool machine_set_pointer(pid_t tid, uint64_t pointer);

/* All that decides the branch at `bytes`, in 13 bits. CONDITION_OTHER stays what it is. */
uint16_t machine_branch_test(uint8_t condition, const uint8_t *bytes);
bool registers_pass_test(const struct registers *registers, uint16_t test);

uint64_t registers_pointer(const struct registers *registers);
uint64_t registers_stack(const struct registers *registers);
uint64_t registers_link(const struct registers *registers); /* 0 if calls use the stack */
void registers_set_pointer(struct registers *registers, uint64_t pointer);

/* Takes the return address off the stack, if calls put it there. */
void registers_pop(struct registers *registers);

/* Whether the thread runs code of our architecture. */
bool registers_are_native(const struct registers *registers);

/* The system call by which the thread last entered the kernel, or -1 if it came another way. */
long registers_call(const struct registers *registers);
long registers_next_call(const struct registers *registers); /* that its instruction would make */
uint64_t registers_argument(const struct registers *registers, unsigned index);
void registers_set_argument(struct registers *registers, unsigned index, uint64_t value);
int64_t registers_result(const struct registers *registers);

/* Whether there is a result. A call that the kernel has set up to restart has its number there. */
bool registers_have_returned(const struct registers *registers);
void registers_set_result(struct registers *registers, int64_t result);

/* Sets the thread up to make a system call by the instruction at `pointer`. */
void registers_prepare_call(struct registers *registers, uint64_t pointer, long number,
                            const uint64_t arguments[CALL_ARGUMENTS]);

/* Whether the system calls of this AUDIT_ARCH value have the numbers of <sys/syscall.h>. */
bool machine_is_native(uint32_t audit_architecture);

/* Keeps the kernel, and us, from taking the thread for one that is in a system call. */
void registers_forget_call(struct registers *registers);

/* The first instruction that loads `number` for a system call that follows it, or NULL. */
const uint8_t *machine_find_call(const uint8_t *code, size_t size, uint32_t number);

/* Gives the registers the effect of such an instruction at `pointer`. */
void registers_load_call_number(struct registers *registers, uint64_t pointer, uint32_t number);

/* The return instruction of a function at `code` that does nothing else, or NULL. */
const uint8_t *machine_find_lone_return(const uint8_t *code, size_t size);

/* Gives the registers the effect of the instruction, if it is a kind that takes no copy. */
bool displaced_emulate(const struct instruction *instruction, const uint8_t *bytes,
                       struct registers *registers);

/*
 * Makes code for `address` that has the effect of `instruction`, and then goes on where that would.
 * It is not emulated, and its fit is not PROBE_UNSAFE. Returns false if it is out of reach.
 */
bool displaced_build(const struct instruction *instruction, const uint8_t *bytes, uint64_t address,
                     uint8_t code[DISPLACED_SIZE]);

/*
 * Moves a thread that stands `offset` bytes into such code back to the program. Returns true if
 * it is then past the instruction, and false if it is before it.
 */
bool displaced_leave(const struct instruction *instruction, uint64_t offset,
                     struct registers *registers);
