/* Each letter of the argument calls one function. -DEXTRA makes a later version. */
#include <stdio.h>

static volatile int total;

__attribute__((noinline)) void apple(void)
{
    total += 1;
}

__attribute__((noinline)) void berry(void)
{
    total *= 3;
}

__attribute__((noinline)) void cherry(void)
{
    if (total > 1000)
        puts("many");
    total ^= 5;
}

#ifdef EXTRA
__attribute__((noinline)) void damson(void)
{
    if (total < -7)
        puts("<b>negative</b> | `odd` @someone");
}
#endif

int main(int argc, char **argv)
{
    for (const char *letter = argv[argc - 1]; *letter; letter++) {
        if (*letter == 'a')
            apple();
        if (*letter == 'b')
            berry();
        if (*letter == 'c')
            cherry();
#ifdef EXTRA
        if (*letter == 'd')
            damson();
#endif
    }
    return 0;
}
