/* Runs new code with SIGTRAP ignored, then blocked. Breakpoints must change neither setting. */
#include "counted.h"

static long counts[COUNTED_BLOCKS];
static volatile int handled;

HANDLER(handler)
{
    count_rounds(counts, 5);
    handled++;
}

int main(void)
{
    signal(SIGTRAP, SIG_IGN);
    work(9);
    raise(SIGTRAP);

    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    handle(SIGTRAP, handler, 0);
    sigprocmask(SIG_BLOCK, &trap, NULL);
    other_work(9);
    raise(SIGTRAP);
    count_rounds(counts, 10);
    REQUIRE(handled == 0);
    sigprocmask(SIG_UNBLOCK, &trap, NULL);
    raise(SIGTRAP);
    REQUIRE(handled == 2);
    print_counts(counts);
}
