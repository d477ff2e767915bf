/*
 * No descriptor tells of ptrace stops, and a library must not take over SIGCHLD. So all waiting is
 * done in waitpid(), and the bell is a child that ends when its poll() does.
 */
#include "record/ptrace/waiter.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define OWN_CHILDREN (__WALL | __WNOTHREAD)

enum {
    BELL_STACK_SIZE = 64 * 1024,
    /* waitpid() favours the same threads each time, so now and then all that wait are queued. */
    FAIRNESS_INTERVAL = 16,
};

struct bell {
    struct pollfd watched;
    int milliseconds;
    pid_t parent;
    _Alignas(16) char stack[BELL_STACK_SIZE];
};

/* Shares our memory but is no thread to libc, so it makes nothing but bare system calls. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static int run_bell(void *argument)
{
    struct bell *bell = argument;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (syscall(SYS_getppid) == bell->parent)
        syscall(SYS_poll, &bell->watched, 1, bell->milliseconds);
    return 0;
}

struct error *waiter_set_bell(struct waiter *waiter, int descriptor, int milliseconds)
{
    if (waiter->bell_pid || (descriptor < 0 && milliseconds < 0))
        return NULL;
    if (!waiter->bell)
        TRY(ALLOCATE(waiter->bell, 1));
    struct bell *bell = waiter->bell;
    bell->watched = (struct pollfd){.fd = descriptor, .events = POLLIN};
    bell->milliseconds = milliseconds;
    bell->parent = getpid();

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = clone(run_bell, bell->stack + BELL_STACK_SIZE, CLONE_VM | CLONE_FILES, bell);
    struct error *error = pid < 0 ? error_errno("cannot start a helper process") : NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    waiter->bell_pid = error ? 0 : pid;
    return error;
}

void waiter_ring(struct waiter *waiter)
{
    if (waiter->bell_pid > 0)
        kill(waiter->bell_pid, SIGKILL);
}

void waiter_release(struct waiter *waiter)
{
    waiter_ring(waiter);
    if (waiter->bell_pid > 0)
        TEMP_FAILURE_RETRY(waitpid(waiter->bell_pid, NULL, OWN_CHILDREN));
    free(waiter->bell);
    free(waiter->queue.items);
    *waiter = (struct waiter){0};
}

struct error *waiter_keep(struct waiter *waiter, struct report report)
{
    return ARRAY_PUSH(waiter->queue, report);
}

/* Queues one report, unless none is ready and `flags` has WNOHANG. */
static struct error *fetch(struct waiter *waiter, int flags)
{
    TRY(ARRAY_RESERVE(waiter->queue, 1));
    struct report report;
    report.tid = TEMP_FAILURE_RETRY(waitpid(-1, &report.status, OWN_CHILDREN | flags));
    if (report.tid < 0 && !(flags & WNOHANG))
        return error_errno("cannot wait for the target");
    if (report.tid <= 0)
        return NULL;
    if (report.tid == waiter->bell_pid)
        report.tid = waiter->bell_pid = 0;
    return waiter_keep(waiter, report);
}

static struct error *fill_queue(struct waiter *waiter, bool may_block)
{
    waiter->first = waiter->queue.count = 0;
    TRY(fetch(waiter, may_block ? 0 : WNOHANG));
    if (++waiter->turn % FAIRNESS_INTERVAL == 0) {
        for (uint32_t before = 0; before < waiter->queue.count;) {
            before = waiter->queue.count;
            TRY(fetch(waiter, WNOHANG));
        }
    }
    return NULL;
}

struct error *waiter_next(struct waiter *waiter, bool may_block, struct report *report)
{
    if (waiter->first == waiter->queue.count)
        TRY(fill_queue(waiter, may_block));
    *report = waiter->first < waiter->queue.count ? waiter->queue.items[waiter->first++]
                                                  : (struct report){0};
    return NULL;
}

/* Waiting for `tid` alone could last for ever: a leader's end waits for its threads' ends. */
struct error *waiter_next_of(struct waiter *waiter, pid_t tid, int *status)
{
    do
        TRY(fetch(waiter, 0));
    while (waiter->queue.items[waiter->queue.count - 1].tid != tid);
    *status = waiter->queue.items[--waiter->queue.count].status;
    return NULL;
}

bool waiter_owns(pid_t tid)
{
    siginfo_t information;
    return waitid(P_PID, (id_t)tid, &information,
                  WEXITED | WSTOPPED | WNOHANG | WNOWAIT | OWN_CHILDREN) == 0;
}
