/* What the single-stepping oracle needs of its architecture. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#ifdef __aarch64__
#define POINTER pc
#define STACK sp
#define CALL_NUMBER regs[8]
#else
#define POINTER rip
#define STACK rsp
#define CALL_NUMBER rax
#endif

static inline bool transfer_registers(enum __ptrace_request request, pid_t id,
                                      struct user_regs_struct *registers)
{
    return !ptrace(request, id, NT_PRSTATUS, &(struct iovec){registers, sizeof(*registers)});
}

#ifdef __aarch64__

/* An interrupted call is moved back to its start before the thread stops. */
#define MOVES_BACK 4

static inline bool ends_system_call(const siginfo_t *info)
{
    return info->si_code == SI_USER && !info->si_pid;
}

/* A thread stays before it, as at a fault. */
static inline bool is_failed_trap(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && info->si_code == TRAP_BRKPT;
}

/* A step would make an exclusive store fail for ever, so this does its work instead. */
static inline bool pass_exclusive_store(pid_t id, struct user_regs_struct registers)
{
    uint32_t word = (uint32_t)ptrace(PTRACE_PEEKTEXT, id, registers.pc, 0);
    if ((word & 0x3fe00000) != 0x08000000)
        return false;
    unsigned source = word & 31, base = word >> 5 & 31, status = word >> 16 & 31;
    uint64_t value = source == 31 ? 0 : registers.regs[source], size = 1U << (word >> 30);
    struct iovec place = {(void *)(base == 31 ? registers.sp : registers.regs[base]), size};
    if (process_vm_writev(id, &(struct iovec){&value, size}, 1, &place, 1, 0) < 0)
        return false;
    if (status != 31)
        registers.regs[status] = 0;
    registers.pc += 4;
    return transfer_registers(PTRACE_SETREGSET, id, &registers);
}

#else

#define MOVES_BACK 0

static inline bool ends_system_call(const siginfo_t *info)
{
    return info->si_code == TRAP_BRKPT;
}

#define is_failed_trap(info) false
#define pass_exclusive_store(id, registers) false

#endif
