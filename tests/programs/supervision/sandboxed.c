/*
 * Uses SIGTRAP and enters a sandbox that kills for a call made in its name. The first argument:
 *
 *     ignores, handles   seccomp's strict mode, with the signal ignored, or caught and blocked
 *     LIBRARY            a filter that allows only what dlopen() needs, and then loads that
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "../work.h"

HANDLER(handler)
{
}

static void forbid_sockets(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socketpair, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof(code) / sizeof(code[0]), code};
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
            !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    sigset_t all;
    sigfillset(&all);
    signal(SIGTRAP, SIG_IGN);
    if (!strcmp(arguments[1], "handles")) {
        handle(SIGTRAP, handler, 0);
        sigprocmask(SIG_BLOCK, &all, NULL);
    }
    if (strchr(arguments[1], '/')) {
        forbid_sockets();
        unsigned (*run)(unsigned) = dlsym(dlopen(arguments[1], RTLD_NOW), "plugin_run");
        REQUIRE(run(9) == work(9) && !raise(SIGTRAP));
        return 0;
    }
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    syscall(SYS_exit, !work(9));
}
