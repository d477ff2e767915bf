/* Wraps ptrace(). */
#include "process/tracee.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

enum {
    PENDING_SIGNALS_MAX = 32,
};

static struct error *check(bool is_done, pid_t tid)
{
    return is_done ? NULL : error_errno("cannot control thread %d", tid);
}

struct error *tracee_request(int request, pid_t tid, uintptr_t address, uintptr_t data)
{
    return check(syscall(SYS_ptrace, (long)request, (long)tid, address, data) >= 0, tid);
}

struct error *tracee_get_registers(pid_t tid, struct registers *registers)
{
    return check(machine_get_registers(tid, registers), tid);
}

struct error *tracee_set_registers(pid_t tid, const struct registers *registers)
{
    return check(machine_set_registers(tid, registers), tid);
}

struct error *tracee_set_pointer(pid_t tid, uint64_t pointer)
{
    return check(machine_set_pointer(tid, pointer), tid);
}

struct error *tracee_get_mask(pid_t tid, uint64_t *mask)
{
    return tracee_request(PTRACE_GETSIGMASK, tid, sizeof(*mask), (uintptr_t)mask);
}

struct error *tracee_set_mask(pid_t tid, uint64_t mask)
{
    return tracee_request(PTRACE_SETSIGMASK, tid, sizeof(mask), (uintptr_t)&mask);
}

struct error *tracee_get_signal(pid_t tid, siginfo_t *information)
{
    *information = (siginfo_t){0};
    return tracee_request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)information);
}

struct error *tracee_get_message(pid_t tid, unsigned long *message)
{
    *message = 0;
    return tracee_request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)message);
}

bool tracee_is_dying(pid_t tid)
{
    siginfo_t information;
    return error_discard(tracee_get_signal(tid, &information)) ||
           information.si_code == EXIT_STOP_CODE;
}

bool tracee_has_pending_trap(pid_t tid)
{
    siginfo_t pending[PENDING_SIGNALS_MAX];
    struct __ptrace_peeksiginfo_args range = {.nr = PENDING_SIGNALS_MAX};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &range, pending)) > 0;
         range.off += count) {
        for (long index = 0; index < count; index++) {
            if (signal_is_from_bpf(&pending[index]))
                return true;
            /* A trap merges with a SIGTRAP that is pending already, and unblocks it. */
            uint64_t mask = 0;
            if (pending[index].si_signo == SIGTRAP)
                return !error_discard(tracee_get_mask(tid, &mask)) && !(mask & signal_bit(SIGTRAP));
        }
    }
    return false;
}

int tracee_copy_descriptor(pid_t process, pid_t tid, int descriptor)
{
    /* O_EXCL is PIDFD_THREAD, of Linux 6.9. The leader may have ended, or have other files. */
    AUTO_CLOSE int handle = (int)syscall(SYS_pidfd_open, tid, O_EXCL);
    if (handle < 0)
        handle = (int)syscall(SYS_pidfd_open, process, 0);
    return handle < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, handle, descriptor, 0);
}
