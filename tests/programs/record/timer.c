/*
 * timer return|longjmp: signals arrive anywhere in the loop. Prints the counts, then how often a
 * block was abandoned at its very start, where it may or may not count as reached.
 */
#include <sys/time.h>

#include "counted.h"

static long counts[COUNTED_BLOCKS], abandoned[COUNTED_BLOCKS];
static volatile int interruptions, jump, inside;
static sigjmp_buf top;

static void set_timer(int microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

HANDLER(handler)
{
    char *starts[] = {counted_0, counted_1, counted_2, counted_3};
    char *place = (char *)POINTER_IN(context);
    interruptions++;
    inside = 0;
    if (!jump)
        return;
    for (int block = 0; block < COUNTED_BLOCKS; block++)
        abandoned[block] += (size_t)(place - starts[block]) <= X86_OR_ARM(0, 8);
    siglongjmp(top, 1);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    jump = !strcmp(arguments[1], "longjmp");
    handle(SIGALRM, handler, 0);
    sigsetjmp(top, 1);
    /* On a slow machine the first timers expire before the loop has begun. */
    while (interruptions < 100 || !counts[1] || !counts[2] || !counts[3]) {
        inside = 1;
        set_timer(300 + interruptions * (interruptions < 100 ? 1 : 20));
        while (inside)
            count_rounds(counts, 50);
    }
    print_counts(counts);
    print_counts(abandoned);
}
