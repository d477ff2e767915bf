/* One system call instruction that returns twice and then does not. */
#include "../work.h"

int main(void)
{
    for (volatile int round = 0; round < 5; round++)
        if (own_syscall(round == 2 ? SYS_exit_group : SYS_getpid, 8, 0, 0))
            work(round + 3);
}
