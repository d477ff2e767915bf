/* Preloaded to stop the clocks, from which Lua takes its hash seed and its sorting pivots. */
#include <time.h>

time_t time(time_t *result)
{
    if (result)
        *result = 1000000000;
    return 1000000000;
}

clock_t clock(void)
{
    return 0;
}
