/* Functions with known counts. */
#include "subject.h"

static _Thread_local volatile long ticks;

int subject_classify(int number)
{
    if (number < 0)
        return -1;
    if (number % 2)
        return number > 100 ? 3 : 1;
    return number ? 2 : 0;
}

void subject_tick(void)
{
    ticks++;
}

void subject_spin(long rounds)
{
    while (rounds-- > 0)
        subject_tick();
}
