/* Forks and execs the command with the signal state, streams and user that it should have. */
#include "process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"

#define AUDIT_PREFIX "LD_AUDIT="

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

struct error *launch_find_program(const struct launch_options *options, char **program,
                                  int *exec_error)
{
    const char *name = options->program ?: options->command[0];
    char found[PATH_MAX];
    bool is_path = !*name || strchr(name, '/');
    *exec_error = is_path ? check_program(name) : search_path(name, found);
    errno = *exec_error;
    if (*exec_error)
        return error_errno("cannot run %s", name);
    *program = strdup(is_path ? name : found);
    return *program ? NULL : error_no_memory();
}

/* All that the child needs, allocated before the fork. */
struct child {
    const struct launch_options *options;
    const char *program;
    char **environment; /* with room for one more */
    char *audit;        /* the LD_AUDIT entry so far, with room for a path more */
    size_t audit_index;
    sigset_t signal_mask;
};

static struct error *copy_environment(struct child *child)
{
    char *const *environment = child->options->environment ?: environ;
    size_t count = 0;
    while (environment[count])
        count++;
    TRY(ALLOCATE(child->environment, count + 2));
    memcpy(child->environment, environment, count * sizeof(char *));
    while (child->audit_index < count &&
           strncmp(environment[child->audit_index], AUDIT_PREFIX, strlen(AUDIT_PREFIX)) != 0)
        child->audit_index++;
    const char *audit = environment[child->audit_index];
    size_t size = (audit ? strlen(audit) : 0) + sizeof(AUDIT_PREFIX) + PATH_MAX;
    TRY(ALLOCATE(child->audit, size));
    snprintf(child->audit, size, "%s%s", audit ?: AUDIT_PREFIX, audit ? ":" : "");
    return NULL;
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
static void exec_command(const struct child *child)
{
    const struct launch_options *options = child->options;
    const struct launch_user *user = options->user;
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
    sigprocmask(SIG_SETMASK, options->signal_mask ?: &child->signal_mask, NULL);
    execvpe(child->program, options->command, child->environment);
}

static _Noreturn void run_child(struct child *child, int (*prepare)(void), int gate)
{
    int number = prepare ? prepare() : 0;
    send(gate, &number, sizeof(number), MSG_NOSIGNAL);
    char *library = child->audit + strlen(child->audit);
    if (number || TEMP_FAILURE_RETRY(recv(gate, library, PATH_MAX - 1, 0)) <= 0)
        _exit(1);
    if (*library)
        child->environment[child->audit_index] = child->audit;
    exec_command(child);
    number = errno;
    send(gate, &number, sizeof(number), MSG_NOSIGNAL);
    _exit(1);
}

static struct error *fork_child(struct child *child, int (*prepare)(void), struct launch *launch)
{
    TRY(copy_environment(child));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot start %s", child->program);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &child->signal_mask);
    pid_t pid = fork();
    if (pid == 0) {
        close(ours);
        run_child(child, prepare, theirs);
    }
    struct error *error = pid < 0 ? error_errno("cannot start %s", child->program) : NULL;
    pthread_sigmask(SIG_SETMASK, &child->signal_mask, NULL);
    if (!error)
        *launch = (struct launch){pid, take_descriptor(&ours)};
    return error;
}

struct error *launch_fork(const struct launch_options *options, const char *program,
                          int (*prepare)(void), struct launch *launch)
{
    struct child child = {.options = options, .program = program};
    struct error *error = fork_child(&child, prepare, launch);
    free(child.environment);
    free(child.audit);
    TRY(error);

    int number = ECHILD;
    if (TEMP_FAILURE_RETRY(recv(launch->gate, &number, sizeof(number), 0)) > 0 && !number)
        return NULL;
    launch_abandon(launch);
    errno = number;
    return error_errno("cannot prepare a process for %s", program);
}

struct error *launch_release(struct launch *launch, const char *audit_library)
{
    const char *text = audit_library ?: "";
    if (send(launch->gate, text, strlen(text) + 1, MSG_NOSIGNAL) < 0)
        return error_errno("cannot start the command");
    return NULL;
}

struct error *launch_confirm(struct launch *launch, const char *program, int *exec_error)
{
    if (TEMP_FAILURE_RETRY(recv(launch->gate, exec_error, sizeof(*exec_error), 0)) > 0) {
        errno = *exec_error;
        return error_errno("cannot run %s", program);
    }
    close_descriptor(&launch->gate);
    return NULL;
}

void launch_abandon(struct launch *launch)
{
    if (launch->pid <= 0 || launch->gate < 0)
        return;
    close_descriptor(&launch->gate);
    kill(launch->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
    launch->pid = 0;
}

struct error *launch_hold(struct launch *launch, const char *audit_library, const char *program,
                          int *exec_error)
{
    TRY(launch_release(launch, audit_library));
    int status = 0;
    while (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) > 0 && WIFSTOPPED(status)) {
        if (status >> 16 == PTRACE_EVENT_EXEC)
            return NULL;
        ptrace(PTRACE_CONT, launch->pid, NULL,
               (void *)(intptr_t)(status >> 16 ? 0 : WSTOPSIG(status)));
    }
    launch->pid = 0;
    struct error *error = launch_confirm(launch, program, exec_error);
    close_descriptor(&launch->gate);
    return error ?: error_new(ERROR_SYSTEM, "%s was killed before it started", program);
}

struct error *launch_let_go(struct launch *launch)
{
    /* If it was killed meanwhile, its parent finds that out in the usual way. */
    if (ptrace(PTRACE_DETACH, launch->pid, NULL, NULL) < 0 && errno != ESRCH)
        return error_errno("cannot start the command");
    close_descriptor(&launch->gate);
    return NULL;
}
