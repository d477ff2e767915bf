/* A library whose ifunc resolver runs while it is relocated, before the loader reports it. */
#include "../work.h"

static void *resolve(void)
{
    return other_work(4) ? (void *)work : (void *)other_work;
}

static unsigned chosen(unsigned rounds) __attribute__((ifunc("resolve")));

unsigned plugin_run(unsigned rounds)
{
    return chosen(rounds) + 1;
}
