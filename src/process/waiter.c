/* No descriptor tells of ptrace stops, so a signalfd for SIGCHLD says when to call waitpid(). */
#include "process/waiter.h"

#include <errno.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"

#define SPIN_SECONDS 30e-6

enum {
    /* waitpid() favours the same threads each time, so now and then all that wait are queued. */
    FAIRNESS_INTERVAL = 16,
};

struct error *waiter_open(struct waiter *waiter)
{
    /* An ignored SIGCHLD is not sent for stops, and hides the status of children. */
    signal(SIGCHLD, SIG_DFL);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    *waiter = (struct waiter){.is_open = true, .may_have_more = true};
    pthread_sigmask(SIG_BLOCK, &child, &waiter->signal_mask);
    waiter->child_signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    return waiter->child_signals < 0 ? error_errno("cannot wait for the target") : NULL;
}

void waiter_close(struct waiter *waiter)
{
    if (!waiter->is_open)
        return;
    close_descriptor(&waiter->child_signals);
    pthread_sigmask(SIG_SETMASK, &waiter->signal_mask, NULL);
    free(waiter->queue.items);
    *waiter = (struct waiter){0};
}

struct error *waiter_sleep(struct waiter *waiter, struct pollfd *sources, unsigned count,
                           double deadline)
{
    struct pollfd all[WAITER_SOURCES_MAX + 1] = {{.fd = waiter->child_signals, .events = POLLIN}};
    for (unsigned index = 0; index < count; index++)
        all[index + 1] = (struct pollfd){.fd = sources[index].fd, .events = sources[index].events};
    int milliseconds = waiter->may_have_more ? 0
                       : deadline            ? clock_milliseconds_until(deadline)
                                             : -1;
    if (poll(all, count + 1, milliseconds) < 0 && errno != EINTR)
        return error_errno("cannot wait for the target");
    for (unsigned index = 0; index < count; index++)
        sources[index].revents = all[index + 1].revents;
    struct signalfd_siginfo signal;
    if (all[0].revents && read(waiter->child_signals, &signal, sizeof(signal)) > 0)
        waiter->may_have_more = true;
    return NULL;
}

struct error *waiter_keep(struct waiter *waiter, struct report report)
{
    waiter->may_have_more = true;
    return ARRAY_PUSH(waiter->queue, report);
}

/* Queues one report, unless none is ready and `flags` has WNOHANG. */
static struct error *fetch(struct waiter *waiter, int flags)
{
    TRY(ARRAY_RESERVE(waiter->queue, 1));
    struct report report;
    report.tid = TEMP_FAILURE_RETRY(waitpid(-1, &report.status, __WALL | flags));
    if (report.tid < 0 && !(flags & WNOHANG))
        return error_errno("cannot wait for the target");
    return report.tid > 0 ? waiter_keep(waiter, report) : NULL;
}

/* A thread that was just resumed often stops again sooner than we could sleep and be woken. */
static struct error *spin(struct waiter *waiter)
{
    uint32_t before = waiter->queue.count;
    double end = clock_seconds() + SPIN_SECONDS;
    do {
        TRY(fetch(waiter, WNOHANG));
    } while (waiter->queue.count == before && clock_seconds() < end && sched_yield() == 0);
    return NULL;
}

static struct error *fill_queue(struct waiter *waiter)
{
    waiter->first = waiter->queue.count = 0;
    bool takes_all = ++waiter->turn % FAIRNESS_INTERVAL == 0;
    uint32_t before;
    TRY(waiter->was_busy ? spin(waiter) : fetch(waiter, WNOHANG));
    for (before = 0; takes_all && waiter->queue.count > before;) {
        before = waiter->queue.count;
        TRY(fetch(waiter, WNOHANG));
    }
    return NULL;
}

struct error *waiter_next(struct waiter *waiter, struct report *report)
{
    if (waiter->first == waiter->queue.count && waiter->may_have_more)
        TRY(fill_queue(waiter));
    waiter->may_have_more = waiter->first < waiter->queue.count;
    *report = waiter->may_have_more ? waiter->queue.items[waiter->first++] : (struct report){0};
    waiter->was_busy = WIFSTOPPED(report->status);
    return NULL;
}

/* Waiting for `tid` alone could last for ever: a leader's end waits for its threads' ends. */
struct error *waiter_next_of(struct waiter *waiter, pid_t tid, int *status)
{
    for (uint32_t before = waiter->queue.count;; before = waiter->queue.count) {
        TRY(spin(waiter));
        if (waiter->queue.count == before)
            TRY(fetch(waiter, 0));
        if (waiter->queue.items[waiter->queue.count - 1].tid == tid)
            break;
    }
    *status = waiter->queue.items[--waiter->queue.count].status;
    return NULL;
}

bool waiter_owns(pid_t tid)
{
    siginfo_t information;
    return waitid(P_PID, (id_t)tid, &information,
                  WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;
}
