/* Goes wrong as the first byte of its input says. */
#include <stdlib.h>

#include "driver.h"

#define FUNCTION __attribute__((noinline))

static char *volatile kept;
static volatile int *volatile nowhere;
static int calls;

FUNCTION static void store(void)
{
    *nowhere = 1;
}

FUNCTION static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        store();
    calls++;
}

FUNCTION static void overflow(size_t size)
{
    kept = malloc(size);
    kept[size] = 1;
    free(kept);
}

int fuzz_one(const unsigned char *input, size_t size)
{
    int wish = size ? input[0] : 0;
    /* Only a process that has had other inputs crashes for this one. */
    if (wish == 's' || (wish == 'r' && calls))
        store();
    if (wish == 'd')
        descend((int)size);
    if (wish == 'o')
        overflow(16);
    for (int count = 0; wish == 'l' && count < 9; count++)
        kept = malloc(100);
    calls++;
    return 0;
}
