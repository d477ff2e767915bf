/*
 * Nobody follows the runs of a direct server. A filter and a few handlers notice when a run starts
 * a process, loads a module, patches its code, or takes a signal whose handler would see the
 * address of a copy. That run is abandoned, and ucov does it again under the supervisor.
 */
#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/ucontext.h>

#include "inject/target/fork_server/server.h"

enum {
    HAS_RESTORER = 0x04000000,
};

/* The handlers of the first two are ours. */
static const uint8_t guarded[] = {SIGTRAP, SIGSYS, SIGSEGV, SIGBUS, SIGILL, SIGFPE};

/* What the program takes their actions to be. */
static struct action wanted[sizeof(guarded)];

void guard_give_up(int32_t obstacle)
{
    SHARED->obstacle = obstacle;
    if (SHARED->child)
        CALL(kill, SHARED->child, SIGKILL);
    leave(0);
}

static void on_fault(int signal, siginfo_t *information, void *context)
{
    (void)information, (void)context;
    guard_give_up(OBSTACLE_SIGNAL - signal);
}

static void on_trap(int signal, siginfo_t *information, void *context)
{
    uint64_t copy = trap_tables_find(&settings.traps, machine_breakpoint(context));
    if (information->si_code != SI_KERNEL || !copy)
        on_fault(signal, information, context);
    machine_set_pointer(context, copy);
}

static bool touches_code(uint64_t start, uint64_t size)
{
    const struct trap_table *tables = settings.traps.items;
    for (const struct trap_table *table = tables; table < tables + settings.traps.count; table++)
        if (start < table->code + table->code_size && table->code < start + size)
            return true;
    return false;
}

/* Whether a call that one of the filters has refused can be made after all. */
static bool is_harmless(long number, const long arguments[6])
{
    switch (number) {
    case SYS_mmap:
        return !(settings.watches_loads && arguments[2] & PROT_EXEC &&
                 !(arguments[3] & MAP_ANONYMOUS)) &&
               !touches_code((uint64_t)arguments[0], (uint64_t)arguments[1]);
    case SYS_mprotect:
        return !touches_code((uint64_t)arguments[0], (uint64_t)arguments[1]);
    case SYS_munmap:
    case SYS_mremap:
    case SYS_rt_sigaction:
    case SYS_exit_group:
        return true;
    default:
        return false;
    }
}

static bool starts_thread(long number, const long arguments[6])
{
    if (number == SYS_clone3)
        return arguments[0] && arguments[1] && *(const uint64_t *)arguments[0] & CLONE_THREAD;
    return number == SYS_clone && arguments[0] & CLONE_THREAD;
}

/* Our two signals would kill a thread that blocks them. The return from the handler sets the mask.
 */
static void change_mask(ucontext_t *context, const long arguments[6])
{
    uint64_t *mask = (uint64_t *)&context->uc_sigmask, before = *mask;
    if (arguments[1])
        *mask = ((arguments[0] == SIG_BLOCK ? before : 0) | *(const uint64_t *)arguments[1]) &
                ~(1ULL << (SIGTRAP - 1) | 1ULL << (SIGSYS - 1));
    if (arguments[2])
        *(uint64_t *)arguments[2] = before;
    machine_set_result(context, 0);
}

static void on_refusal(int signal, siginfo_t *information, void *context)
{
    if (information->si_code <= 0 || information->si_errno != FILTER_MARK)
        on_fault(signal, information, context);
    long number = information->si_syscall, arguments[6];
    machine_get_arguments(context, arguments);
    if (number == SYS_rt_sigprocmask) {
        change_mask(context, arguments);
        return;
    }
    if (!is_harmless(number, arguments))
        guard_give_up(starts_thread(number, arguments) ? OBSTACLE_THREAD
                                                       : (int32_t)number & INT32_MAX);
    if (rewind_is_on())
        rewind_before_call(number, arguments);
    long result = number == SYS_rt_sigaction
                      ? guard_set_action((int)arguments[0], (const struct action *)arguments[1],
                                         (struct action *)arguments[2], arguments[3])
                      : machine_call(arguments[0], arguments[1], arguments[2], arguments[3],
                                     arguments[4], arguments[5], number);
    if (rewind_is_on())
        rewind_after_call(number, arguments, result);
    machine_set_result(context, result);
}

/* Notes the action that the kernel has, and puts ours there. False if the two cannot coexist. */
static bool take_over(unsigned index)
{
    int signal = guarded[index];
    CALL(rt_sigaction, signal, 0, &wanted[index], sizeof(uint64_t));
    bool has_handler = wanted[index].handler > (uint64_t)SIG_IGN;
    bool is_ours = signal == SIGTRAP || signal == SIGSYS;
    struct action ours = {
        .handler = (uint64_t)(signal == SIGTRAP  ? on_trap
                              : signal == SIGSYS ? on_refusal
                                                 : on_fault),
        .flags = SA_SIGINFO | HAS_RESTORER | (is_ours ? 0 : SA_ONSTACK),
        .restorer = (uint64_t)machine_signal_return,
        .mask = UINT64_MAX,
    };
    if (is_ours || has_handler)
        CALL(rt_sigaction, signal, &ours, 0, sizeof(uint64_t));
    return !(is_ours && has_handler);
}

long guard_set_action(int signal, const struct action *action, struct action *old, long mask_size)
{
    long result = CALL(rt_sigaction, signal, action, old, mask_size);
    for (unsigned index = 0; result == 0 && index < sizeof(guarded); index++) {
        if (guarded[index] != signal)
            continue;
        if (old)
            *old = wanted[index];
        if (action && !take_over(index))
            guard_give_up(SYS_rt_sigaction);
    }
    return result;
}

static long install_filter(void)
{
    struct filter filter;
    filter_begin(&filter);
    /* Its flags cannot be seen, and C libraries fall back to clone. */
    filter_call(&filter, SYS_clone3, FILTER_MISSING);
    /* LeakSanitizer stops the threads from an untraced helper, which shares their memory. */
    filter_call_if(&filter, SYS_clone, 0, BPF_JSET, CLONE_THREAD | CLONE_UNTRACED, FILTER_ALLOW);
    filter_call(&filter, SYS_clone, FILTER_REFUSE);
#ifdef SYS_fork
    filter_call(&filter, SYS_fork, FILTER_REFUSE);
    filter_call(&filter, SYS_vfork, FILTER_REFUSE);
#endif
    filter_call(&filter, SYS_execve, FILTER_REFUSE);
    filter_call(&filter, SYS_execveat, FILTER_REFUSE);
    filter_call_if(&filter, SYS_rt_sigprocmask, 0, BPF_JEQ, SIG_BLOCK, FILTER_REFUSE);
    filter_call_if(&filter, SYS_rt_sigprocmask, 0, BPF_JEQ, SIG_SETMASK, FILTER_REFUSE);
    filter_call_if(&filter, SYS_mprotect, 2, BPF_JSET, PROT_EXEC, FILTER_REFUSE);
    if (settings.watches_loads)
        filter_call_if(&filter, SYS_mmap, 2, BPF_JSET, PROT_EXEC, FILTER_REFUSE);
    for (unsigned index = 0; index < sizeof(guarded); index++)
        filter_call_if(&filter, SYS_rt_sigaction, 0, BPF_JEQ, guarded[index], FILTER_REFUSE);
    return filter_install(&filter, FILTER_ALLOW);
}

long guard_start(void)
{
    if (!settings.is_guarded) {
        take_over(0);
        return 0;
    }
    for (unsigned index = 0; index < sizeof(guarded); index++)
        if (!take_over(index))
            return -EBUSY;
    return install_filter();
}
