/* A child and a grandchild, the second forked by the program's own system call. */
#include "../work.h"

int main(void)
{
    work(4);
    pid_t child = fork();
    if (!child) {
        pid_t grandchild = own_syscall(X86_OR_ARM(SYS_fork, SYS_clone), SIGCHLD, 0, 0);
        if (!grandchild)
            _exit(other_work(3) + 5);
        work(8);
        return WEXITSTATUS(wait_status(grandchild));
    }
    printf("%d\n", wait_status(child));
    work(2);
}
