/* Seizes threads, and explains why that may be refused. */
#include "record/join.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "record/arming.h"
#include "record/family.h"
#include "record/scan.h"
#include "record/sigtrap.h"
#include "record/stops.h"
#include "record/system_calls.h"

static struct thread *find_member(const struct supervisor *supervisor, pid_t pid)
{
    ARRAY_FOR(thread, supervisor->threads)
        if ((*thread)->process->pid == pid && (*thread)->id != NO_ID)
            return *thread;
    return NULL;
}

static struct error *explain_refusal(pid_t pid, const struct thread_status *status, int number)
{
    if (status->tracer)
        return error_new(ERROR_UNSUPPORTED,
                         "cannot attach to process %d: it has a tracer already, process %d", pid,
                         status->tracer);
    return error_new(ERROR_UNSUPPORTED,
                     "cannot attach to process %d: %s. Run as root, unless it is yours and "
                     "kernel.yama.ptrace_scope is 0",
                     pid, strerror(number));
}

static struct error *seize_thread(struct supervisor *supervisor, pid_t pid, pid_t tid)
{
    struct thread_status status;
    int number = ptrace(PTRACE_SEIZE, tid, NULL, SUPERVISOR_PTRACE_OPTIONS) < 0 ? errno : 0;
    bool is_gone = error_discard(thread_status_read(tid, &status)) || status.is_zombie;
    /* A thread that a seized one has just created is ours already, and its parent will say so. */
    if (number && (is_gone || number == ESRCH || status.tracer == getpid()))
        return NULL;
    if (number)
        return explain_refusal(pid, &status, number);

    const struct thread *sibling = find_member(supervisor, pid);
    struct thread *thread;
    TRY(family_add(supervisor, tid, sibling, &thread));
    thread->process->pid = pid;
    supervisor->joining = thread->process;
    if (!is_gone && !sibling)
        sigtrap_adopt(thread, &status);
    stops_interrupt(thread);
    return NULL;
}

static bool is_joining(const struct supervisor *supervisor, const struct thread *thread)
{
    return thread->process == supervisor->joining && thread->id != NO_ID;
}

static bool has_running_thread(const struct supervisor *supervisor)
{
    ARRAY_FOR(thread, supervisor->threads)
        if (is_joining(supervisor, *thread) && !(*thread)->is_held)
            return true;
    return false;
}

/*
 * A thread that was in clone() or vfork() when we seized it has a child that is not traced. Once it
 * has paused, that child is in the list of threads, or no longer shares its memory.
 */
static struct error *hold_threads(struct supervisor *supervisor, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    for (;;) {
        AUTO_FREE id_array tids = {0};
        TRY(proc_list_numbers(path, &tids));
        ARRAY_FOR(tid, tids)
            if (!family_find(supervisor, (pid_t)*tid))
                TRY(seize_thread(supervisor, pid, (pid_t)*tid));
        if (!has_running_thread(supervisor))
            return NULL;
        while (has_running_thread(supervisor))
            TRY(supervisor_serve(supervisor, NULL, 0, 0));
    }
}

static struct error *join_process(struct supervisor *supervisor, pid_t pid)
{
    struct error *error = hold_threads(supervisor, pid);
    struct thread *first = find_member(supervisor, pid);
    if (!error && first && first->is_held) {
        error = scan_space(supervisor, first, -1);
        sigtrap_learn_action(supervisor, first);
        if (error && tracee_is_dying(first->tid))
            error_free(TAKE(error));
    }
    const struct process *process = TAKE(supervisor->joining);
    ARRAY_FOR(thread, supervisor->threads) {
        if ((*thread)->process != process || !(*thread)->is_held)
            continue;
        if (process->space->has_breakpoints)
            system_calls_watch(*thread, WATCH_AFTER_BREAKPOINT);
        stops_resume(supervisor, *thread);
    }
    return error;
}

/* A child that cannot be joined, as another user's may be, is a gap. */
static struct error *join_child(struct supervisor *supervisor, pid_t pid)
{
    struct error *error = error_unless_ended(join_process(supervisor, pid), pid);
    if (!error || error->code != ERROR_UNSUPPORTED)
        return error;
    struct error *result = recording_add_gap(supervisor->session->recording,
                                             "a child was not followed: %s", error->message);
    error_free(error);
    return result;
}

/* Children that a joined process has later are ours from birth, so this comes to an end. */
static struct error *join_descendants(struct supervisor *supervisor, struct map *tried,
                                      pid_t spared)
{
    for (uint32_t before = 0; before < tried->count;) {
        before = tried->count;
        AUTO_FREE id_array pids = {0};
        TRY(proc_list_numbers("/proc", &pids));
        ARRAY_FOR(pid, pids) {
            struct thread_status status;
            if (map_get(tried, *pid) != NO_ID || (pid_t)*pid == spared ||
                error_discard(thread_status_read((pid_t)*pid, &status)) ||
                !find_member(supervisor, status.parent) || status.tracer == getpid() ||
                status.is_helper)
                continue;
            TRY(map_put(tried, *pid, 0));
            TRY(join_child(supervisor, (pid_t)*pid));
        }
    }
    return NULL;
}

struct error *join_processes(struct supervisor *supervisor, pid_t spared)
{
    const pid_t *pids = supervisor->session->options->pids;
    for (const pid_t *pid = pids; *pid; pid++)
        TRY(error_unless_ended(scan_ahead(supervisor, *pid), *pid));
    TRY(arming_prepare_all(supervisor));

    AUTO_FREE struct map tried = {0};
    for (const pid_t *pid = pids; *pid; pid++) {
        /* The id may be that of any of its threads. One of several may have ended by now. */
        struct thread_status status;
        if (error_discard(thread_status_read(*pid, &status)) || status.tracer == getpid())
            continue;
        TRY(map_put(&tried, (uint64_t)status.process, 0));
        TRY(error_unless_ended(join_process(supervisor, status.process), status.process));
    }
    if (!supervisor->session->collector.threads.count)
        return error_new(ERROR_NOT_FOUND, "process %d has ended", *pids);
    return join_descendants(supervisor, &tried, spared);
}
