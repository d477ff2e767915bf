/* Seizes threads, and explains why that may be refused. */
#include "record/ptrace/seize.h"

#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "record/ptrace/family.h"
#include "record/ptrace/sigtrap.h"
#include "record/ptrace/stops.h"
#include "record/ptrace/system_calls.h"

static const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                            PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;

/*
 * File capabilities on ucov make its children undumpable, and so untraceable. The exec would drop
 * both the capabilities and that protection of them; this does so earlier.
 */
static int become_traceable(void)
{
    if (!getauxval(AT_SECURE) || geteuid() == 0 || geteuid() != getuid() || getegid() != getgid())
        return 0;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0 ? errno : 0;
}

static struct error *start_child(struct launch *launch)
{
    if (ptrace(PTRACE_SEIZE, launch->pid, NULL, options) < 0)
        return error_new(ERROR_UNSUPPORTED,
                         "cannot trace the command with ptrace: %s. Is ucov itself being traced, "
                         "or does a sandbox or kernel.yama.ptrace_scope forbid it?",
                         strerror(errno));
    return launch_release(launch, NULL);
}

struct error *seize_command(struct tracer *tracer, struct launch *launch)
{
    struct session *session = tracer->session;
    TRY(launch_fork(&session->options->launch, session->program, become_traceable, launch));
    struct error *error = start_child(launch);
    if (error) {
        /* Once it is seized, its death would wait in the exit stop. */
        kill(launch->pid, SIGKILL);
        session->command_pid = launch->pid;
        return error;
    }
    session_start(session, launch->pid);
    struct thread *thread;
    return family_add(tracer, launch->pid, NULL, &thread);
}

static const struct thread *find_sibling(const struct tracer *tracer, pid_t pid)
{
    ARRAY_FOR(thread, tracer->threads)
        if ((*thread)->process->pid == pid)
            return *thread;
    return NULL;
}

static struct error *seize_thread(struct tracer *tracer, pid_t pid, pid_t tid)
{
    struct tracee_status status = {0};
    int number = ptrace(PTRACE_SEIZE, tid, NULL, options) < 0 ? errno : 0;
    bool is_gone = error_discard(tracee_get_status(tid, &status)) || status.is_zombie;
    /* A thread that a seized one has just created is ours already, and its parent will say so. */
    if (number && (is_gone || number == ESRCH || (tracer->threads.count && waiter_owns(tid))))
        return NULL;
    if (number)
        return error_new(ERROR_UNSUPPORTED,
                         "cannot attach to process %d: %s. It must have no other tracer; and run "
                         "as root, unless it is yours and kernel.yama.ptrace_scope is 0",
                         pid, strerror(number));

    const struct thread *sibling = find_sibling(tracer, pid);
    struct thread *thread;
    TRY(family_add(tracer, tid, sibling, &thread));
    thread->process->pid = pid;
    if (!is_gone && !sibling)
        sigtrap_adopt(thread, &status);
    system_calls_watch(thread, WATCH_AFTER_STOP);
    stops_interrupt(thread);
    return NULL;
}

static struct error *seize_listed(struct tracer *tracer, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return error_errno("cannot list the threads of process %d", pid);
    struct error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && !family_find(tracer, tid))
            error = seize_thread(tracer, pid, tid);
    }
    closedir(folder);
    return error;
}

static bool has_disturbed_thread(const struct tracer *tracer)
{
    ARRAY_FOR(thread, tracer->threads)
        if ((*thread)->is_disturbed)
            return true;
    return false;
}

static struct error *await_pauses(struct tracer *tracer)
{
    while (has_disturbed_thread(tracer)) {
        struct report report;
        TRY(waiter_next(&tracer->waiter, true, &report));
        TRY(stops_handle(tracer, report));
    }
    return NULL;
}

/*
 * A thread that was in clone() or vfork() when we seized it has a child that is not traced. Once it
 * has paused, that child is in the list of threads, or no longer shares its memory.
 */
struct error *seize_process(struct tracer *tracer, pid_t pid)
{
    /* The id may be that of any of its threads. */
    struct tracee_status status;
    TRY(tracee_get_status(pid, &status));
    pid = status.process;
    tracer->has_executed = tracer->is_joining = true;
    for (;;) {
        TRY(seize_listed(tracer, pid));
        if (!has_disturbed_thread(tracer))
            break;
        TRY(await_pauses(tracer));
    }
    if (!tracer->threads.count)
        return error_new(ERROR_NOT_FOUND, "process %d has ended", pid);
    tracer->is_joining = false;
    ARRAY_FOR(thread, tracer->threads)
        stops_interrupt(*thread);
    session_start(tracer->session, 0);
    return NULL;
}
