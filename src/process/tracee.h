/* The registers, signal mask and memory of a thread that is in a ptrace stop. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include "cfg/machine.h"

/* A thread can be killed at any moment. Every request then fails with ESRCH. */
MUST_CHECK struct error *tracee_request(int request, pid_t tid, uintptr_t address, uintptr_t data);

MUST_CHECK struct error *tracee_get_registers(pid_t tid, struct registers *registers);
MUST_CHECK struct error *tracee_set_registers(pid_t tid, const struct registers *registers);
MUST_CHECK struct error *tracee_set_pointer(pid_t tid, uint64_t pointer);
MUST_CHECK struct error *tracee_get_mask(pid_t tid, uint64_t *mask);
MUST_CHECK struct error *tracee_set_mask(pid_t tid, uint64_t mask);
MUST_CHECK struct error *tracee_get_signal(pid_t tid, siginfo_t *information);
MUST_CHECK struct error *tracee_get_message(pid_t tid, unsigned long *message);

/* Whether a SIGKILL has taken the thread out of its stop, to its exit stop or beyond. */
bool tracee_is_dying(pid_t tid);

/* Whether the thread has run into a breakpoint and has yet to stop for that. */
bool tracee_has_pending_trap(pid_t tid);

MUST_CHECK struct error *tracee_read(pid_t tid, uint64_t address, void *bytes, size_t size);

/* Cuts a longer string to `size` bytes with its terminator. */
MUST_CHECK struct error *tracee_read_string(pid_t tid, uint64_t address, char *text, size_t size);

/* Also writes to pages that are read-only. */
MUST_CHECK struct error *tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size);

/* Does nothing unless the byte is `expected`. */
MUST_CHECK struct error *tracee_replace_byte(pid_t tid, uint64_t address, uint8_t expected,
                                             uint8_t byte);

/* The address of a system call instruction, for registers_prepare_call(). */
MUST_CHECK struct error *tracee_find_gate(pid_t tid, uint64_t *gate);

/* What /proc says of a thread, which need not be stopped. */
struct tracee_status {
    pid_t process;
    bool is_zombie;
    uint64_t blocked, ignored, caught;
};

MUST_CHECK struct error *tracee_get_status(pid_t tid, struct tracee_status *status);

static inline uint64_t signal_bit(int signal)
{
    return 1ULL << (signal - 1);
}

/* The PTRACE_EVENT of a wait status, or 0. */
static inline int stop_event(int status)
{
    return status >> 16;
}

/* The signal of a stop at a system call's entry or exit. */
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

/* The si_code of a thread in its exit stop. */
#define EXIT_STOP_CODE (SIGTRAP | PTRACE_EVENT_EXIT << 8)
