/* Adds the debuggees' stops and ends to what a debugger's wait4() and waitid() give. */
#include "record/debugger.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"

/* A wait that the kernel would end at once is held for this long, and then restarted. */
#define SIGNAL_LATENCY_SECONDS 0.02

enum {
    /* The kernel's ERESTARTSYS, as a wait that a signal interrupts returns. */
    RESTART_CALL = 512,
};

struct wait {
    pid_t id;    /* or 0 for any */
    pid_t group; /* or 0 for any */
    unsigned options;
    unsigned options_argument;
};

static struct wait read_wait(const struct thread *caller)
{
    const uint64_t *arguments = caller->call.arguments;
    if (caller->call.number == SYS_waitid)
        return (struct wait){
            .id = (int)arguments[0] == P_PID   ? (pid_t)arguments[1]
                  : (int)arguments[0] > P_PGID ? -1
                                               : 0,
            .group = (int)arguments[0] == P_PGID ? (pid_t)arguments[1] ?: getpgid(caller->tid) : 0,
            .options = (unsigned)arguments[3],
            .options_argument = 3,
        };
    pid_t pid = (pid_t)arguments[0];
    return (struct wait){
        .id = pid > 0 ? pid : 0,
        .group = pid == 0   ? getpgid(caller->tid)
                 : pid < -1 ? -pid
                            : 0,
        .options = (unsigned)arguments[2],
        .options_argument = 2,
    };
}

/* With `has_news`, only a debuggee whose stop is yet to be reported. */
static struct thread *find_debuggee(const struct supervisor *supervisor,
                                    const struct thread *caller, struct wait wait, bool has_news)
{
    ARRAY_FOR(entry, supervisor->threads) {
        const struct debuggee *debuggee = &(*entry)->debuggee;
        if (debuggee->debugger == caller->process && (debuggee->is_unreported || !has_news) &&
            (!wait.id || wait.id == debuggee->id) &&
            (!wait.group || wait.group == getpgid((*entry)->tid)))
            return *entry;
    }
    return NULL;
}

static struct report *find_end(const struct thread *caller, struct wait wait)
{
    ARRAY_FOR(end, caller->process->debuggee_ends)
        if (!wait.id || wait.id == end->tid)
            return end;
    return NULL;
}

static struct error *set_argument(const struct thread *caller, unsigned index, uint64_t value)
{
    struct registers registers;
    TRY(tracee_get_registers(caller->tid, &registers));
    registers_set_argument(&registers, index, value);
    return tracee_set_registers(caller->tid, &registers);
}

/* With news at hand the real call must not block. What it finds is older, and goes first. */
struct error *debugger_enter_wait(struct supervisor *supervisor, struct thread *caller)
{
    struct wait wait = read_wait(caller);
    caller->is_waiting = !find_debuggee(supervisor, caller, wait, true) && !find_end(caller, wait);
    return caller->is_waiting ? NULL
                              : set_argument(caller, wait.options_argument, wait.options | WNOHANG);
}

static struct error *deliver(const struct thread *caller, struct report report, int64_t *result)
{
    const uint64_t *arguments = caller->call.arguments;
    struct memory memory = thread_memory(caller);
    bool is_waitid = caller->call.number == SYS_waitid;
    int status = report.status;
    siginfo_t information = {
        .si_signo = SIGCHLD,
        .si_code = WIFSTOPPED(status)  ? CLD_TRAPPED
                   : WIFEXITED(status) ? CLD_EXITED
                                       : CLD_KILLED,
    };
    information.si_pid = report.tid;
    information.si_status = WIFSIGNALED(status) ? WTERMSIG(status) : status >> 8;
    *result = is_waitid ? 0 : report.tid;
    uint64_t usage = arguments[is_waitid ? 4 : 3], details = arguments[is_waitid ? 2 : 1];
    if (usage)
        TRY(memory_write(memory, usage, &(struct rusage){0}, sizeof(struct rusage)));
    if (!details)
        return NULL;
    return is_waitid ? memory_write(memory, details, &information, sizeof(information))
                     : memory_write(memory, details, &status, sizeof(status));
}

static bool has_found_nothing(const struct thread *caller, int64_t result)
{
    siginfo_t information = {0};
    if (result == 0 && caller->call.number == SYS_waitid)
        error_discard(memory_read(thread_memory(caller), caller->call.arguments[2], &information,
                                  sizeof(information)));
    return result == -ECHILD || result == -RESTART_CALL || (result == 0 && !information.si_pid);
}

struct error *debugger_finish_wait(struct supervisor *supervisor, struct thread *caller,
                                   int64_t *result)
{
    struct wait wait = read_wait(caller);
    caller->is_waiting = false;
    TRY(set_argument(caller, wait.options_argument, caller->call.arguments[wait.options_argument]));
    if (!has_found_nothing(caller, *result))
        return NULL;

    struct thread *stopped = find_debuggee(supervisor, caller, wait, true);
    struct report *end = find_end(caller, wait);
    if (stopped) {
        stopped->debuggee.is_unreported = wait.options & WNOWAIT;
        return deliver(caller, (struct report){stopped->debuggee.id, stopped->debuggee.status},
                       result);
    }
    if (end) {
        struct report report = *end;
        __auto_type ends = &caller->process->debuggee_ends;
        if (!(wait.options & WNOWAIT))
            memmove(end, end + 1, (size_t)(ends->items + --ends->count - end) * sizeof(*end));
        return deliver(caller, report, result);
    }
    if (*result == -RESTART_CALL || (*result && !find_debuggee(supervisor, caller, wait, false)))
        return NULL;
    *result = wait.options & WNOHANG ? 0 : -RESTART_CALL;
    caller->is_held = caller->is_waiting = *result != 0;
    if (caller->is_held)
        supervisor_set_wake_time(supervisor, caller, clock_seconds() + SIGNAL_LATENCY_SECONDS);
    return NULL;
}
