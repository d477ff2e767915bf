/*
 * As many calls as the second argument says, in a manner that the first one names:
 *
 *     deep    one recursion of that depth
 *     mutual  two functions that call each other at random, so that few stacks come twice
 *     wide    the same with many functions and no recursion
 */
#include "../work.h"

static volatile long calls_left;

static unsigned toss(void)
{
    static unsigned long state;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 63;
}

SEPARATE static void deep(void)
{
    if (--calls_left > 0)
        deep();
    __asm__ volatile("");
}

#define CALLER(name, condition, heads, tails)                                                      \
    SEPARATE static void name(int depth)                                                           \
    {                                                                                              \
        calls_left--;                                                                              \
        if (condition)                                                                             \
            (toss() ? (heads) : (tails))(depth + 1);                                               \
        __asm__ volatile("# " #name);                                                              \
    }

static void odd(int);
CALLER(even, depth < 50, even, odd)
CALLER(odd, depth < 50, even, odd)

#define LEVEL(name, below)                                                                         \
    CALLER(name##_a, 1, below##_a, below##_b) CALLER(name##_b, 1, below##_a, below##_b)
#define LEVELS(name, below)                                                                        \
    LEVEL(name##1, below) LEVEL(name##2, name##1) LEVEL(name##3, name##2) LEVEL(name, name##3)
#define MANY_LEVELS(name, below)                                                                   \
    LEVELS(name##w, below) LEVELS(name##x, name##w) LEVELS(name##y, name##x) LEVELS(name, name##y)

CALLER(leaf_a, 0, even, odd)
CALLER(leaf_b, 0, even, odd)
MANY_LEVELS(low, leaf)
MANY_LEVELS(middle, low)
MANY_LEVELS(high, middle)

int main(int count, char **arguments)
{
    REQUIRE(count == 3);
    for (calls_left = atol(arguments[2]); calls_left > 0;) {
        if (!strcmp(arguments[1], "deep"))
            deep();
        else
            (strcmp(arguments[1], "wide") ? even : high_a)(1);
    }
    return 0;
}
