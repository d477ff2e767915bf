/* The common shapes of control flow, for comparing exports with other tools. */
#include <stdio.h>
#include <stdlib.h>

#include "shapes.h"

static volatile long sink;

__attribute__((noinline)) static long fibonacci(long number)
{
    if (number < 2)
        return number;
    long sum = fibonacci(number - 1);
    sum += fibonacci(number - 2);
    return sum;
}

__attribute__((noinline)) static void choose(long kind)
{
    switch (kind % 7) {
    case 0:
        sink += 3;
        break;
    case 1:
        sink *= 5;
        break;
    case 2:
        sink ^= 9;
        break;
    case 3:
        sink -= 11;
        break;
    case 4:
        sink >>= 1;
        break;
    case 5:
        sink = 0;
        break;
    default:
        sink |= 64;
    }
}

__attribute__((noinline)) static void unused(const char *message)
{
    fputs(message, stderr);
    exit(3);
}

__attribute__((noinline)) static void through_pointer(void)
{
    sink++;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 20;
    void (*volatile pointer)(void) = through_pointer;
    if (rounds < 0)
        unused("negative\n");
    for (long round = 0; round < rounds; round++) {
        if (round % 4 == 0) /* every fourth */
            pointer();
        choose(clamp(round)); /* each round */
    }
    printf("%ld\n", clamp(fibonacci(10)));
    return 0;
}
