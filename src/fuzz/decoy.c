/* A child that holds one end of a pipe, and waits for a signal. */
#include "fuzz/decoy.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "process/helper.h"
#include "process/waiter.h"

/* A supervisor in our process may have waited for it already. */
void decoy_release(struct decoy *decoy)
{
    if (!decoy->pid)
        return;
    if (waiter_owns(decoy->pid) && kill(decoy->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(decoy->pid, NULL, 0));
    close(decoy->pipe);
    decoy->pid = 0;
}

struct error *decoy_renew(struct decoy *decoy)
{
    decoy_release(decoy);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("cannot make a pipe");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        helper_keep_only(theirs);
        prctl(PR_SET_NAME, HELPER_PREFIX "decoy");
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent)
            TEMP_FAILURE_RETRY(sigwaitinfo(&all, NULL));
        _exit(0);
    }
    struct error *error = pid < 0 ? error_errno("cannot fork") : NULL;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (!error)
        *decoy = (struct decoy){pid, take_descriptor(&ours)};
    return error;
}
