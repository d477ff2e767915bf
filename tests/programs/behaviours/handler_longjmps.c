/* A handler returns from some signals and jumps away from others. */
#include "../work.h"

static sigjmp_buf top;
static volatile int turn;

HANDLER(handler)
{
    if (turn % 3)
        siglongjmp(top, signal);
}

int main(void)
{
    handle(SIGUSR1, handler, 0);
    for (turn = 0; turn < 7; turn++) {
        if (sigsetjmp(top, 1)) {
            other_work(turn);
        } else {
            own_syscall(SYS_kill, getpid(), SIGUSR1, 0);
            work(turn);
        }
    }
}
