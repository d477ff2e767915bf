/* Follows the calls that map code, set signals up, or return from a handler. */
#include "record/ptrace/system_calls.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "record/ptrace/loader.h"
#include "record/ptrace/signals.h"
#include "record/ptrace/sigtrap.h"
#include "record/ptrace/space.h"

enum {
    /* The kernel's ERESTARTNOHAND: restart the call, or fail with EINTR if a handler runs. */
    RESTART_UNLESS_HANDLED = 514,
};

void system_calls_watch(struct thread *thread, uint32_t count)
{
    if (thread->watched_calls < count)
        thread->watched_calls = count;
}

bool system_calls_are_watched(const struct tracer *tracer, const struct thread *thread)
{
    const struct space *space = thread_space(thread);
    bool is_in_handler = tracer->session->collector.threads.items[thread->id].interruptions.count;
    return thread->call.is_open || thread->watched_calls || space->lacks_hook ||
           (space_has_breakpoints(space) && sigtrap_is_used(thread->process)) ||
           (is_in_handler && !tracer_disarms(tracer));
}

/* Whether the call throws away the pages that its first two arguments name. */
static bool discards_memory(const struct system_call *call)
{
    return call->number == SYS_munmap ||
           (call->number == SYS_mmap && call->arguments[3] & MAP_FIXED) ||
           (call->number == SYS_madvise && call->arguments[2] == MADV_DONTNEED);
}

static bool maps_code(const struct tracer *tracer, const struct system_call *call)
{
    bool maps_file = call->number == SYS_mmap && !(call->arguments[3] & MAP_ANONYMOUS);
    /* A JIT compiler calls mprotect all the time. */
    bool may_matter = call->number == SYS_mprotect && loader_has_work(&tracer->session->modules);
    return (maps_file || may_matter) && call->arguments[2] & PROT_EXEC;
}

static bool sets_trap_action(const struct system_call *call)
{
    return call->number == SYS_rt_sigaction && (int)call->arguments[0] == SIGTRAP &&
           call->arguments[1];
}

/* A child that escaped us would die at its first breakpoint. The flag does nothing else. */
static struct error *keep_child_traced(const struct thread *thread)
{
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    registers_set_first_argument(&registers, thread->call.arguments[0] & ~(uint64_t)CLONE_UNTRACED);
    return tracee_set_registers(thread->tid, &registers);
}

static struct error *enter_call(struct tracer *tracer, struct thread *thread,
                                const struct __ptrace_syscall_info *information)
{
    struct space *space = thread_space(thread);
    struct system_call *call = &thread->call;
    call->is_open = true;
    call->number = machine_is_native(information->arch) ? (long)information->entry.nr : -1;
    memcpy(call->arguments, information->entry.args, sizeof(call->arguments));

    thread->watched_calls -= thread->watched_calls > 0;
    call->is_loaders = information->instruction_pointer >= space->loader_start &&
                       information->instruction_pointer < space->loader_end;
    if (call->is_loaders)
        system_calls_watch(thread, WATCH_AFTER_STOP);

    if (discards_memory(call))
        call->needs_scan = space_doom(space, call->arguments[0], call->arguments[1]);
    if (sets_trap_action(call))
        error_discard(
            tracee_read(thread->tid, call->arguments[1], &call->action, sizeof(call->action)));
    if (call->number == SYS_clone && call->arguments[0] & CLONE_UNTRACED)
        return keep_child_traced(thread);
    /* Afterwards its breakpoints could not be removed, nor those that its children inherit. */
    if (call->number == SYS_prctl && (int)call->arguments[0] == PR_SET_DUMPABLE &&
        !call->arguments[1] && geteuid() != 0)
        return space_give_up(tracer, thread, "it made itself undumpable, so only root can");
    return NULL;
}

static struct error *leave_call(struct tracer *tracer, struct thread *thread, int64_t result)
{
    bool has_failed = result < 0;
    struct system_call call = thread->call;
    thread->call = (struct system_call){0};
    if (!call.is_open)
        return NULL;
    if (call.number == SYS_rt_sigprocmask || call.number == SYS_rt_sigreturn)
        TRY(sigtrap_note_mask(thread));
    if (call.number == SYS_rt_sigreturn)
        return signals_handle_return(tracer, thread);
    if (sets_trap_action(&call) && !has_failed)
        thread->process->trap_action = call.action;
    if (call.number == SYS_openat && call.is_loaders && !has_failed && !tracer->is_leaving)
        loader_note_open(tracer, thread, call.arguments[1], (int)result);
    if (call.needs_scan || (!has_failed && maps_code(tracer, &call)))
        return space_scan(tracer, thread);
    return NULL;
}

struct error *system_calls_handle_stop(struct tracer *tracer, struct thread *thread)
{
    struct __ptrace_syscall_info information = {0};
    TRY(tracee_request(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(information),
                       (uintptr_t)&information));
    if (information.op == PTRACE_SYSCALL_INFO_ENTRY)
        return enter_call(tracer, thread, &information);
    return leave_call(tracer, thread, information.exit.rval);
}

/* Whether the call is one that the kernel does not restart by itself, but safely could. */
static bool is_restartable(const struct registers *registers, bool *has_time_limit)
{
    switch (registers_call(registers)) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        *has_time_limit = (int)registers_argument(registers, 3) >= 0;
        return true;
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        *has_time_limit = registers_argument(registers, 3);
        return true;
    case SYS_rt_sigtimedwait:
        *has_time_limit = registers_argument(registers, 2);
        return true;
    case SYS_io_getevents:
        *has_time_limit = registers_argument(registers, 4);
        return true;
    case SYS_semop:
        *has_time_limit = false;
        return true;
    default:
        return false;
    }
}

struct error *system_calls_hide_stop(const struct thread *thread, bool may_extend)
{
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    bool has_time_limit;
    if (registers_result(&registers) != -EINTR || !is_restartable(&registers, &has_time_limit) ||
        (has_time_limit && !may_extend))
        return NULL;
    registers_set_result(&registers, -RESTART_UNLESS_HANDLED);
    return tracee_set_registers(thread->tid, &registers);
}
