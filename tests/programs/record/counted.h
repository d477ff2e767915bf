/* A loop that is its own oracle: the first instruction of each block counts the block. */
#pragma once

#include "../work.h"

enum {
    COUNTED_BLOCKS = 4
};

/*
 * Its branches follow a pseudo-random sequence. It stores each block's digit at `path`, moves on by
 * `stride`, and gives the end.
 */
char *counted(volatile long *counts, long rounds, char *path, long stride);
extern char counted_0[], counted_1[], counted_2[], counted_3[];
ASSEMBLE(counted, ".macro block digit\n"
                  "counted_\\digit: incq 8 * \\digit(%rdi)\n"
                  "    movb $48 + \\digit, (%rdx); add %rcx, %rdx\n"
                  ".endm\n"
                  "mov $1, %eax\n"
                  "block 0; imul $1664525, %eax; add $1013904223, %eax; js counted_2\n"
                  "block 1; bt $29, %eax; jc counted_3\n"
                  "block 2\n"
                  "block 3; dec %rsi; jnz counted_0\n"
                  "mov %rdx, %rax; ret");

static inline void count_rounds(volatile long *counts, long rounds)
{
    char digit;
    counted(counts, rounds, &digit, 0);
}

static inline void print_counts(const volatile long *counts)
{
    printf("%ld %ld %ld %ld\n", counts[0], counts[1], counts[2], counts[3]);
    fflush(stdout);
}
