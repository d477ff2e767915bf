/* A child is killed inside its own system call, and then the parent kills itself. */
#include "../work.h"

int main(void)
{
    static char more_than_a_pipe_holds[1 << 21];
    int ends[2];
    REQUIRE(!pipe(ends));
    pid_t child = fork();
    if (!child) {
        other_work(4);
        own_syscall(SYS_write, ends[1], (long)more_than_a_pipe_holds, 1 << 21);
        return work(9);
    }
    REQUIRE(read(ends[0], more_than_a_pipe_holds, 1) == 1);
    kill(child, SIGKILL);
    work(wait_status(child));
    own_syscall(SYS_kill, getpid(), SIGKILL, 0);
    return other_work(20);
}
