/*
 * The program that 'ucov doctor --hardware' records. It takes the same path in every run, has every
 * kind of near transfer, and runs long enough for PT to synchronise more than once.
 */
#include <sys/syscall.h>

#define SEPARATE __attribute__((noinline))

enum {
    ROUNDS = 3000,
    DEPTH = 80, /* more calls than PT can compress the returns of */
};

static volatile unsigned sink;

static inline long system_call(long number, long argument)
{
#ifdef __aarch64__
    register long x0 __asm__("x0") = argument, x8 __asm__("x8") = number;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8) : "memory");
    return x0;
#else
    __asm__ volatile("syscall" : "+a"(number) : "D"(argument) : "rcx", "r11", "memory");
    return number;
#endif
}

SEPARATE static unsigned descend(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    sink = depth ? descend(depth - 1) : 0;
    return sink + 1;
}

SEPARATE static unsigned choose(unsigned value)
{
    switch (value % 7) {
    case 0:
        return sink + 3;
    case 1:
        return sink * 5;
    case 2:
        return descend(2) ^ 9;
    case 3:
        return sink - value;
    case 4:
        return sink << 2;
    case 5:
        return value % 64 ? 0 : system_call(SYS_getpid, 0) > 0;
    default:
        return 1;
    }
}

SEPARATE static unsigned twice(unsigned value)
{
    return value % 3 ? 2 * value : choose(value + 1) + 1;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
void _start(void);

void _start(void)
{
    unsigned (*volatile even)(unsigned) = choose, (*volatile odd)(unsigned) = twice;
    for (unsigned round = 0; round < ROUNDS; round++) {
        sink = even(round);
        sink = odd(round);
    }
    descend(DEPTH);
    for (;;)
        system_call(SYS_exit_group, 0);
}
