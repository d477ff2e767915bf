/*
 * Reading and writing a stopped thread's registers.
 *
 * Before it stops a thread for a signal, the kernel forgets its system call, and moves it back to
 * the svc if the call may have to be restarted. The supervisor needs the state before that. So a
 * thread that stands just after an svc is taken to have returned from it, and one that stands at an
 * svc to be in it, with a result that asks for a restart. Writing such registers moves it back.
 * record/last_call.c corrects these guesses, and supplies the first argument of a call that has
 * returned.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "arch/aarch64/encoding.h"
#include "arch/machine.h"

enum {
    CALL_NUMBER = 8, /* x8 */
};

static bool transfer_set(enum __ptrace_request request, pid_t tid, uintptr_t set, void *bytes,
                         size_t *size)
{
    struct iovec part = {bytes, *size};
    bool is_done = ptrace(request, tid, set, &part) == 0;
    *size = part.iov_len;
    return is_done;
}

static bool get_call(pid_t tid, int *number)
{
    return transfer_set(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, number,
                        &(size_t){sizeof(*number)});
}

static bool set_call(pid_t tid, int number)
{
    return transfer_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number,
                        &(size_t){sizeof(number)});
}

/* ptrace does not give the value that x0 had. /proc does, up to the exit of the call. */
static bool read_first_argument(pid_t tid, uint64_t *argument)
{
    char text[64] = "", *end;
    snprintf(text, sizeof(text), "/proc/%d/syscall", tid);
    AUTO_CLOSE int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, text, sizeof(text) - 1);
    text[size > 0 ? size : 0] = 0;
    if (strtol(text, &end, 10) < 0 || end == text)
        return false;
    *argument = strtoull(end, NULL, 16);
    return true;
}

static bool has_system_call_at(pid_t tid, uint64_t pointer)
{
    errno = 0;
    uint64_t pair = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, pointer & ~7ULL, NULL);
    return !errno && (uint32_t)(pair >> pointer % 8 * 8) == A64_SYSTEM_CALL;
}

static bool has_trapped(pid_t tid)
{
    siginfo_t signal;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal) < 0)
        return false;
    int number = signal.si_signo;
    bool is_event = number == SIGTRAP && signal.si_code >> 8;
    return signal.si_code > 0 && !is_event &&
           (number == SIGTRAP || number == SIGSEGV || number == SIGBUS || number == SIGILL ||
            number == SIGFPE);
}

static void recall_call(pid_t tid, struct registers *registers)
{
    struct user_regs_struct *values = &registers->values;
    bool is_past = has_system_call_at(tid, values->pc - A64_SIZE);
    if ((!is_past && !has_system_call_at(tid, values->pc)) || has_trapped(tid))
        return;
    if (!is_past) {
        values->pc += A64_SIZE;
        values->regs[0] = (uint64_t)-RESTART_UNLESS_HANDLED;
    }
    registers->call = (int)values->regs[CALL_NUMBER];
    registers->has_returned = true;
}

bool machine_get_registers(pid_t tid, struct registers *registers)
{
    *registers = (struct registers){.call = -1};
    struct __ptrace_syscall_info stop = {0};
    size_t size = sizeof(registers->values);
    int number = -1;
    if (!transfer_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers->values, &size))
        return false;
    registers->is_native = size == sizeof(registers->values);
    registers->first_argument = registers->values.regs[0];
    if (!registers->is_native)
        return true;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(stop), &stop) < 0 || !get_call(tid, &number))
        return false;
    registers->call = number;
    registers->is_entering = stop.op == PTRACE_SYSCALL_INFO_ENTRY;
    registers->has_returned = stop.op == PTRACE_SYSCALL_INFO_EXIT && number >= 0;
    if (registers->has_returned)
        read_first_argument(tid, &registers->first_argument);
    else if (stop.op == PTRACE_SYSCALL_INFO_NONE && number < 0)
        recall_call(tid, registers);
    return true;
}

/* At the exit of a call from that place with that first argument, the kernel can restart it. */
static bool is_leaving_call(pid_t tid, const struct registers *registers)
{
    struct __ptrace_syscall_info stop = {0};
    uint64_t argument;
    return registers->call >= 0 && ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(stop), &stop) > 0 &&
           stop.op == PTRACE_SYSCALL_INFO_EXIT &&
           stop.instruction_pointer == registers->values.pc &&
           read_first_argument(tid, &argument) && argument == registers->first_argument;
}

bool machine_set_registers(pid_t tid, const struct registers *registers)
{
    struct user_regs_struct values = registers->values;
    int64_t result = registers_result(registers);
    if (!registers->is_native) {
        errno = ENOTSUP;
        return false;
    }
    bool must_restart = registers->has_returned && result_asks_for_restart(result);
    bool kernel_restarts = must_restart && is_leaving_call(tid, registers);
    if (must_restart && !kernel_restarts) {
        values.pc -= A64_SIZE;
        values.regs[0] = registers->first_argument;
        if (result == -RESTART_BY_KERNEL)
            values.regs[CALL_NUMBER] = SYS_restart_syscall;
    }
    return transfer_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, &values, &(size_t){sizeof(values)}) &&
           (!(registers->is_entering || kernel_restarts) || set_call(tid, (int)registers->call));
}

bool machine_set_pointer(pid_t tid, uint64_t pointer)
{
    struct registers registers = {.is_native = true};
    if (!transfer_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers.values,
                      &(size_t){sizeof(registers.values)}))
        return false;
    registers_set_pointer(&registers, pointer);
    return machine_set_registers(tid, &registers);
}
