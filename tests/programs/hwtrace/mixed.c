/* Every kind of transfer: loops, deep recursion, a table, pointers, system calls and a signal. */
#include <signal.h>
#include <sys/syscall.h>

#include "bare.h"

#ifndef ROUNDS
#define ROUNDS 40
#endif

static volatile int sink;

SEPARATE static int descend(int depth)
{
    sink = depth ? descend(depth - 1) : 0;
    return sink + 1;
}

SEPARATE static int choose(int value)
{
    switch (value % 7) {
    case 0:
        return sink + 3;
    case 1:
        return sink * 5;
    case 2:
        return descend(2) ^ 9;
    case 3:
        return sink - value;
    case 4:
        return sink << 2;
    case 5:
        return (int)system_call(SYS_getuid, 0, 0, 0) & sink;
    default:
        return 1;
    }
}

SEPARATE static int twice(int value)
{
    return value % 3 ? 2 * value : choose(value + 1);
}

SEPARATE static void never(void)
{
    sink = 99;
}

SEPARATE static void handler(int signal)
{
    sink = signal;
}

void restorer(void);
__asm__(".text\n"
        ".type restorer, @function\n"
        "restorer: mov $15, %eax\n"
        "    syscall\n"
        "    hlt\n"
        ".size restorer, . - restorer\n");

int main(void)
{
    int (*volatile functions[])(int) = {choose, twice};
    long action[4] = {(long)handler, 0x04000000 /* SA_RESTORER */, (long)restorer, 0};
    for (int round = 0; round < ROUNDS; round++)
        sink = functions[round & 1](round) & 0xff;
    descend(80);
    system_call(SYS_rt_sigaction, SIGUSR1, (long)action, 0);
    system_call(SYS_kill, system_call(SYS_getpid, 0, 0, 0), SIGUSR1, 0);
    if (sink != SIGUSR1)
        never();
    return 0;
}
