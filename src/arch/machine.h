/* What a debugger must know of the processor and its system calls. src/arch/x86_64/ implements it.
 */
#pragma once

#include <stddef.h>
#include <sys/user.h>

#include "arch/instruction.h"

#define SYSTEM_CALL_BYTES "\x0f\x05"
#define RETURN_BYTES "\xc3"

enum {
    SYSTEM_CALL_SIZE = sizeof(SYSTEM_CALL_BYTES) - 1,
    CALL_NUMBER_SIZE = 5, /* of the instruction that machine_find_call() finds */
    FAULTING_BYTE = 0xf4, /* an instruction that raises SIGSEGV */
    BREAKPOINT_BYTE = 0xcc,
    BREAKPOINT_SIZE = 1, /* a thread that traps stands this far past the breakpoint */
    RED_ZONE_SIZE = 128, /* below the stack pointer, and the program's to use */
    CALL_ARGUMENTS = 6,
    POINTER_OFFSET = offsetof(struct user, regs.rip), /* for PTRACE_POKEUSER */
    DISPLACED_SIZE = 40,
    DISPLACED_REACH = INT32_MAX, /* how far a copy may lie from what its instruction names */
};

/* As PTRACE_GETREGSET gives them. */
struct registers {
    struct user_regs_struct values;
};

uint64_t registers_pointer(const struct registers *registers);
uint64_t registers_stack(const struct registers *registers);
uint64_t registers_flags(const struct registers *registers);
void registers_set_pointer(struct registers *registers, uint64_t pointer);

/* Takes a word off the stack. */
void registers_pop(struct registers *registers);

/* Whether the thread runs code of our architecture. */
bool registers_are_native(const struct registers *registers);

/* The system call by which the thread last entered the kernel, or -1 if it came another way. */
long registers_call(const struct registers *registers);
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

/*
 * Makes code for `address` that has the effect of `instruction`, and then goes on where that would.
 * It is no jump or branch, and its fit is not PROBE_UNSAFE. Returns false if it is out of reach.
 */
bool displaced_build(const struct instruction *instruction, const uint8_t *bytes, uint64_t address,
                     uint8_t code[DISPLACED_SIZE]);

/*
 * Moves a thread that stands `offset` bytes into such code back to the program. Returns true if
 * it is then past the instruction, and false if it is before it.
 */
bool displaced_leave(const struct instruction *instruction, uint64_t offset,
                     struct registers *registers);
