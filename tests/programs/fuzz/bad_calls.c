/* Calls a null pointer from one of two places, or a pointer to data, as its input says. */
#include <stdio.h>

static void (*volatile callback)(void);
static volatile int sink;

__attribute__((noinline)) static void one(void)
{
    callback();
    sink = 1;
}

__attribute__((noinline)) static void two(void)
{
    callback();
    sink = 2;
}

int main(void)
{
    int wish = getchar();
    if (wish == 'd')
        callback = (void (*)(void))(size_t)&sink;
    if (wish == '1')
        one();
    else
        two();
    return 0;
}
