/* Signals that arrive at a block's start; one handler interrupts the other, on its own stack. */
#include "../work.h"

HANDLER(inner)
{
    other_work(signal);
}

HANDLER(outer)
{
    own_syscall(SYS_kill, getpid(), SIGUSR2, 0);
    work(signal);
}

int main(void)
{
    stack_t stack = {.ss_sp = map_pages(16, PROT_READ | PROT_WRITE), .ss_size = 65536};
    REQUIRE(!sigaltstack(&stack, NULL));
    handle(SIGUSR1, outer, 0);
    handle(SIGUSR2, inner, SA_ONSTACK);
    for (volatile int round = 0; round < 3; round++) {
        own_syscall(SYS_kill, getpid(), SIGUSR1, 0);
        own_syscall(SYS_kill, getpid(), SIGWINCH, 0);
        raise(SIGUSR2);
    }
}
