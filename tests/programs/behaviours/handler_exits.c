/* The third signal's handler exits, so the interrupted block starts only twice. */
#include "../work.h"

HANDLER(handler)
{
    static int calls;
    if (++calls == 3)
        _exit(other_work(signal));
}

int main(void)
{
    handle(SIGTERM, handler, 0);
    for (volatile int round = 0; round < 5; round++) {
        own_syscall(SYS_kill, getpid(), SIGTERM, 0);
        work(round);
    }
}
