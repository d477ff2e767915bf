/* Forks and execs the command with the signal state, streams and user that it should have. */
#include "process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "process/pid_namespace.h"

struct error *launch_user_give(int file, const struct launch_user *user, const char *name)
{
    if (user && fchown(file, user->uid, user->gid) < 0)
        return error_errno("cannot give %s to user %u", name, user->uid);
    return NULL;
}

static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || access(path, X_OK) < 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : EACCES;
}

/* Gives 0, or EACCES if a file was found that cannot be run, or ENOENT. */
static int search_path(const char *name, char candidate[PATH_MAX])
{
    int number = ENOENT;
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        snprintf(candidate, PATH_MAX, "%.*s%s/%s", length, folder, length ? "" : ".", name);
        int problem = check_program(candidate);
        if (!problem)
            return 0;
        if (problem == EACCES && access(candidate, F_OK) == 0)
            number = EACCES;
        folder += length;
        if (!*folder)
            return number;
    }
}

static struct error *find_program(const struct launch_options *options, struct launch *launch)
{
    const char *name = options->program ?: options->command[0];
    char found[PATH_MAX];
    bool is_path = !*name || strchr(name, '/');
    errno = launch->exec_error = is_path ? check_program(name) : search_path(name, found);
    if (launch->exec_error)
        return error_errno("cannot run %s", name);
    launch->program = strdup(is_path ? name : found);
    return launch->program ? NULL : error_no_memory();
}

static int take_streams(const int *streams)
{
    int copies[3];
    for (int stream = 0; stream < 3; stream++)
        if ((copies[stream] = fcntl(streams[stream], F_DUPFD_CLOEXEC, 3)) < 0)
            return -1;
    for (int stream = 0; stream < 3; stream++)
        if (dup2(copies[stream], stream) < 0)
            return -1;
    return 0;
}

/* Returns only on failure. */
static void exec_command(const struct launch_options *options, const struct launch *launch,
                         const sigset_t *mask)
{
    const struct launch_user *user = options->user;
    /* Its parent and group have the id 0 there, and a signal to that would reach all of ours. */
    if (launch->lifeline >= 0 && (!pid_namespace_mount_proc() || setpgid(0, 0) < 0))
        return;
    if (options->streams && take_streams(options->streams) < 0)
        return;
    if (options->has_fixed_addresses && personality(personality(-1UL) | ADDR_NO_RANDOMIZE) < 0)
        return;
    if (user && (setgroups(user->group_count, user->groups) < 0 || setgid(user->gid) < 0 ||
                 setuid(user->uid) < 0))
        return;
    /* A signal that is already pending must not reach one of our handlers. */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, options->signal_mask ?: mask, NULL);
    execvpe(launch->program, options->command, options->environment ?: environ);
}

/*
 * File capabilities on ucov make its children undumpable, and so untraceable. The exec would drop
 * both the capabilities and that protection of them; this does so earlier.
 */
static void admit_tracer(pid_t tracer)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (getauxval(AT_SECURE) && geteuid() != 0 && geteuid() == getuid() && getegid() == getgid() &&
        syscall(SYS_capset, &header, none) == 0)
        prctl(PR_SET_DUMPABLE, 1);
    /* Yama otherwise lets only ancestors trace. */
    prctl(PR_SET_PTRACER, tracer);
}

static bool tell(int socket, int number)
{
    return send(socket, &number, sizeof(number), MSG_NOSIGNAL) > 0;
}

static bool hear(int socket, int *number)
{
    return TEMP_FAILURE_RETRY(recv(socket, number, sizeof(*number), 0)) > 0;
}

/* The child hears the id of a tracer to admit, or 0 to exec. It answers a failure with errno. */
static _Noreturn void run_child(const struct launch_options *options, const struct launch *launch,
                                const sigset_t *mask, int socket)
{
    for (int tracer; hear(socket, &tracer); tell(socket, 0)) {
        if (!tracer) {
            exec_command(options, launch, mask);
            tell(socket, errno);
            break;
        }
        admit_tracer(tracer);
    }
    _exit(1);
}

struct error *launch_fork(const struct launch_options *options, struct launch *launch)
{
    *launch = (struct launch){.socket = -1, .lifeline = -1};
    TRY(find_program(options, launch));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot start %s", launch->program);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t pid =
        options->fixed_id ? pid_namespace_fork(options->fixed_id, &launch->lifeline) : fork();
    if (pid == 0) {
        close(ours);
        run_child(options, launch, &mask, theirs);
    }
    struct error *error = pid < 0 ? error_errno("cannot start %s", launch->program) : NULL;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (!error) {
        launch->pid = pid;
        launch->socket = take_descriptor(&ours);
    }
    return error;
}

struct error *launch_seize(const struct launch *launch, long ptrace_options)
{
    int answer;
    if (!tell(launch->socket, getpid()) || !hear(launch->socket, &answer))
        return error_new(ERROR_SYSTEM, "%s was killed before it started", launch->program);
    if (ptrace(PTRACE_SEIZE, launch->pid, NULL, ptrace_options) < 0)
        return error_new(ERROR_UNSUPPORTED,
                         "cannot follow the command with ptrace: %s. Is ucov itself being traced, "
                         "or does a sandbox or kernel.yama.ptrace_scope forbid it?",
                         strerror(errno));
    return NULL;
}

struct error *launch_release(const struct launch *launch)
{
    return tell(launch->socket, 0) ? NULL : error_errno("cannot start %s", launch->program);
}

struct error *launch_confirm(struct launch *launch)
{
    if (hear(launch->socket, &launch->exec_error)) {
        if (launch->exec_error == ENOENT && access(launch->program, F_OK) == 0)
            return error_new(ERROR_NOT_FOUND,
                             "cannot run %s: the interpreter that it names does not exist. A "
                             "carriage return at the end of a #! line counts as part of the name",
                             launch->program);
        errno = launch->exec_error;
        return error_errno("cannot run %s", launch->program);
    }
    close_descriptor(&launch->socket);
    return NULL;
}

void launch_cancel(struct launch *launch)
{
    /* Children that other threads fork meanwhile hold the socket too. */
    if (launch->pid && launch->socket >= 0) {
        shutdown(launch->socket, SHUT_WR);
        close_descriptor(&launch->socket);
    }
}

void launch_free(struct launch *launch)
{
    if (launch->pid && launch->socket >= 0) {
        launch_cancel(launch);
        kill(launch->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
    }
    if (launch->program && launch->lifeline >= 0) {
        shutdown(launch->lifeline, SHUT_WR);
        close_descriptor(&launch->lifeline);
    }
    free(TAKE(launch->program));
}
