/* The registers and signals of a thread that is in a ptrace stop. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include "arch/machine.h"
#include "process/status.h"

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

/* Whether the thread has yet to stop for a breakpoint that it ran, or for a SIGSTOP from BPF. */
bool tracee_has_pending_trap(pid_t tid);

/* Whether the signal is the SIGSTOP by which a BPF program holds a thread back. */
static inline bool signal_is_from_bpf(const siginfo_t *information)
{
    return information->si_signo == SIGSTOP && information->si_code == SI_KERNEL;
}

/* Our copy of one of the thread's descriptors, or -1. It need not be stopped. */
int tracee_copy_descriptor(pid_t process, pid_t tid, int descriptor);

/* The PTRACE_EVENT of a wait status, or 0. */
static inline int stop_event(int status)
{
    return status >> 16;
}

/* The signal of a stop at a system call's entry or exit. */
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

/* The si_code of a thread in its exit stop. */
#define EXIT_STOP_CODE (SIGTRAP | PTRACE_EVENT_EXIT << 8)
