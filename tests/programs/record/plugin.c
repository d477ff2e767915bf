/* A library with a constructor and a destructor. -DSECOND gives one with other code. */
#include "../work.h"

__attribute__((constructor)) static void constructor(void)
{
    other_work(7);
}

__attribute__((destructor)) static void destructor(void)
{
    other_work(2);
}

#ifdef SECOND
unsigned plugin_run(unsigned rounds)
{
    return rounds > 5 ? work(rounds) + other_work(rounds + 1) : work(1);
}
#else
unsigned plugin_run(unsigned rounds)
{
    return work(rounds);
}
#endif
