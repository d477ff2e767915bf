/* All that the fork server needs of the processor. One file of this folder has it for each. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

enum {
    SERVER_STACK_SIZE = 16384
};

/* _start saves the program's registers, and calls this on the server's own stack. */
_Noreturn void serve(void);

/* Called on that stack when the function of machine_catch_return() returns. */
_Noreturn void run_returned(void);

/* Goes on at `settings.resume` with the saved registers. */
_Noreturn void machine_resume(void);

/* Both change what was saved, which must be the state at the entry of a function. */
void machine_set_arguments(uint64_t first, uint64_t second);
void machine_catch_return(void);

/* Calls `function` with the server's stack empty. */
_Noreturn void machine_restart(void (*function)(void));

/* Returns the result, or minus the error number. `machine_call_end` follows its instruction. */
long machine_call(long first, long second, long third, long fourth, long fifth, long sixth,
                  long number);
extern const char machine_call_end[];

/* The sa_restorer of our handlers. */
void machine_signal_return(void);

/* The thread pointer or 0, and the direction (1 or -1) in which the C library's thread lies. */
uint64_t machine_thread(int *direction);

/* For the ucontext of a handler. */
uint64_t machine_breakpoint(const void *context);
void machine_set_pointer(void *context, uint64_t pointer);
void machine_get_arguments(const void *context, long arguments[6]);
void machine_set_result(void *context, long result);

#pragma GCC visibility pop
