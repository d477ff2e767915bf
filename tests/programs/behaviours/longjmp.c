/* Calls that come back, and calls that longjmp past their callers. */
#include "../work.h"

static jmp_buf top;

SEPARATE static unsigned descend(unsigned depth, unsigned round)
{
    if (depth)
        return work(descend(depth - 1, round) % 7);
    if (round % 3)
        longjmp(top, round % 3);
    return 5;
}

int main(void)
{
    for (volatile unsigned round = 0; round < 8; round++) {
        switch (setjmp(top)) {
        case 0:
            descend(round, round);
            break;
        case 1:
            other_work(round);
            break;
        default:
            work(1);
        }
    }
}
