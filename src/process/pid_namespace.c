/* A helper is the namespace's first process, so that the command is an ordinary one in it. */
#include "process/pid_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "process/helper.h"

#define OWN_NAMESPACE "/proc/self/ns/pid"

bool pid_namespace_mount_proc(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
           mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0;
}

/* Sends the namespace once all that the command needs has worked here, and then reaps orphans. */
static void serve_as_init(int socket, void *wanted)
{
    helper_keep_only(socket);
    if (unshare(CLONE_NEWPID) < 0 || fork() != 0 || !pid_namespace_mount_proc())
        return;
    signal(SIGCHLD, SIG_IGN);
    AUTO_CLOSE int last_id = open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int namespace = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    if (dprintf(last_id, "%d", *(pid_t *)wanted - 1) > 0 && descriptor_send(socket, namespace))
        TEMP_FAILURE_RETRY(recv(socket, &(char){0}, 1, 0));
}

/* BPF cannot tell the threads of a namespace below a container's apart. */
static bool may_make_namespace(int own)
{
    struct stat status;
    return geteuid() == 0 && fstat(own, &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE &&
           setns(own, CLONE_NEWPID) == 0;
}

bool pid_namespace_is_allowed(void)
{
    AUTO_CLOSE int own = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    return may_make_namespace(own);
}

pid_t pid_namespace_fork(pid_t wanted, int *lifeline)
{
    AUTO_CLOSE int own = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int namespace = -1;
    *lifeline = -1;
    if (!may_make_namespace(own) ||
        error_discard(helper_start(HELPER_PREFIX "init", serve_as_init, &wanted, lifeline)) ||
        !descriptor_receive(*lifeline, &namespace) || setns(namespace, CLONE_NEWPID) < 0) {
        close_descriptor(lifeline);
        return fork();
    }
    pid_t pid = fork();
    if (pid != 0)
        setns(own, CLONE_NEWPID);
    return pid;
}
