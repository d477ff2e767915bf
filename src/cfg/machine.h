/* What a debugger must know of the processor and its system calls. src/cfg/x86/ implements it. */
#pragma once

#include <stddef.h>
#include <sys/user.h>

#include "cfg/instruction.h"

enum {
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

/* Leaves a function whose return address, at the top of the stack, is `caller`. */
void registers_return(struct registers *registers, uint64_t caller);

/* The system call by which the thread last entered the kernel, or -1 if it came another way. */
long registers_call(const struct registers *registers);
uint64_t registers_argument(const struct registers *registers, unsigned index);
void registers_set_first_argument(struct registers *registers, uint64_t value);
int64_t registers_result(const struct registers *registers);
void registers_set_result(struct registers *registers, int64_t result);

/* Sets the thread up to make a system call by the instruction at `gate`. */
void registers_prepare_call(struct registers *registers, uint64_t gate, long number,
                            const uint64_t arguments[CALL_ARGUMENTS]);

/* Whether the system calls of this AUDIT_ARCH value have the numbers of <sys/syscall.h>. */
bool machine_is_native(uint32_t audit_architecture);

/* Bytes that make a system call when jumped to, or NULL. */
const uint8_t *machine_find_gate(const uint8_t *code, size_t size);

/* Whether the function at `code` does nothing but return. */
bool machine_only_returns(const uint8_t *code, size_t size);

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
