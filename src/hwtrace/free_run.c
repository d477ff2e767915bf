/* Changes protections by remote calls, and intercepts system calls with PTRACE_SYSEMU. */
#include "hwtrace/free_run.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/remote_call.h"

/* The prctl() that says whether memory may become executable again. Older headers lack it. */
enum {
    GET_DENY_WRITE_EXECUTE = 66
};

static struct remote remote_of(const struct free_run *run, int signal)
{
    return (struct remote){.memory = {-1, run->tid},
                           .waiter = run->waiter,
                           .process = run->tid,
                           .vdso = run->vdso,
                           .signal = signal};
}

/* A thread that was killed meanwhile reports that by itself. */
static struct error *unless_killed(struct error *error)
{
    if (!error || error->number != ESRCH)
        return error;
    error_free(error);
    return NULL;
}

static struct error *restore_regions(const struct free_run *run, struct remote *remote,
                                     uint32_t count)
{
    for (uint32_t index = 0; index < count; index++) {
        const struct stepped_region *region = &run->regions.items[index];
        int64_t result;
        TRY(REMOTE_CALL(remote, &result, mprotect, region->start, region->end - region->start,
                        region->protection));
        errno = (int)-result;
        if (result < 0)
            return error_errno("cannot make the code of a stepped process executable again");
    }
    return NULL;
}

static struct error *protect_regions(struct free_run *run)
{
    CLEANUP(remote_end) struct remote remote = remote_of(run, 0);
    int64_t result;
    if (error_discard(remote_begin(&remote, run->ptrace_options)))
        return NULL;
    TRY(REMOTE_CALL(&remote, &result, prctl, GET_DENY_WRITE_EXECUTE));
    if (result > 0)
        return NULL;
    for (uint32_t index = 0; index < run->regions.count; index++) {
        const struct stepped_region *region = &run->regions.items[index];
        TRY(REMOTE_CALL(&remote, &result, mprotect, region->start, region->end - region->start,
                        (region->protection & ~PROT_EXEC) | PROT_READ));
        if (result < 0)
            return restore_regions(run, &remote, index);
    }
    run->is_on = true;
    run->registers = remote.registers;
    return NULL;
}

struct error *free_run_start(struct free_run *run)
{
    /* A fault takes away the handler of a thread that blocks SIGSEGV, and ends an ignoring of it.
     */
    struct thread_status status;
    if (error_discard(thread_status_read(run->tid, &status)) ||
        (status.blocked | status.ignored) & signal_bit(SIGSEGV))
        return NULL;
    TRY(unless_killed(protect_regions(run)));
    return run->is_on ? unless_killed(tracee_request(PTRACE_SYSEMU, run->tid, 0, 0)) : NULL;
}

/* The call was skipped. The thread is put back before it, and stops again before it gets there. */
static struct error *postpone_system_call(pid_t tid)
{
    struct registers registers;
    TRY(tracee_get_registers(tid, &registers));
    uint64_t arguments[CALL_ARGUMENTS];
    for (unsigned index = 0; index < CALL_ARGUMENTS; index++)
        arguments[index] = registers_argument(&registers, index);
    registers_prepare_call(&registers, registers_pointer(&registers) - SYSTEM_CALL_SIZE,
                           registers_call(&registers), arguments);
    TRY(tracee_set_registers(tid, &registers));
    TRY(tracee_request(PTRACE_INTERRUPT, tid, 0, 0));
    return tracee_request(PTRACE_SYSEMU, tid, 0, 0);
}

static struct error *unprotect_regions(const struct free_run *run, int signal)
{
    CLEANUP(remote_end) struct remote remote = remote_of(run, signal);
    int64_t result;
    TRY(remote_begin(&remote, run->ptrace_options));
    if (!run->regions.count) /* any call leaves the signal pending */
        TRY(REMOTE_CALL(&remote, &result, getpid, 0));
    return restore_regions(run, &remote, run->regions.count);
}

/* An access fault is dropped: if it is the program's own, it comes again with the next step. */
static struct error *finish(struct free_run *run, int signal)
{
    siginfo_t information = {0};
    struct registers registers;
    if (signal)
        TRY(tracee_get_signal(run->tid, &information));
    bool is_access_fault = signal == SIGSEGV && information.si_code == SEGV_ACCERR;
    TRY(tracee_get_registers(run->tid, &registers));
    /* Remote calls need a stack, and the present one may have overflowed. */
    TRY(tracee_set_registers(run->tid, &run->registers));
    TRY(unprotect_regions(run, is_access_fault ? 0 : signal));
    run->is_on = false;
    return tracee_set_registers(run->tid, &registers);
}

static struct error *handle_stop(struct free_run *run, int status)
{
    int signal = WSTOPSIG(status);
    if (signal == SYSTEM_CALL_STOP)
        return postpone_system_call(run->tid);
    if (stop_event(status) && signal != SIGTRAP) /* by job control */
        return tracee_request(PTRACE_LISTEN, run->tid, 0, 0);
    if (signal == SIGSTOP) /* which cannot be left pending, and runs none of the program's code */
        return tracee_request(PTRACE_SYSEMU, run->tid, 0, SIGSTOP);
    return finish(run, stop_event(status) ? 0 : signal);
}

struct error *free_run_handle_stop(struct free_run *run, int status)
{
    return unless_killed(handle_stop(run, status));
}
