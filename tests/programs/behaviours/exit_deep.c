/* exit() from a loop inside a recursion, and the code that runs after it. */
#include "../work.h"

static void (*volatile leave)(int) = exit;

SEPARATE static unsigned descend(unsigned depth)
{
    unsigned total = 0;
    for (unsigned round = 0; round < depth + 2; round++) {
        if (depth == 4 && round == 2)
            leave(total);
        total += round == 2 ? descend(depth + 1) : work(round + 4);
    }
    return total;
}

static void at_exit(void)
{
    other_work(5);
}

__attribute__((destructor)) static void destructor(void)
{
    other_work(2);
}

int main(void)
{
    atexit(at_exit);
    return descend(1) + work(3);
}
