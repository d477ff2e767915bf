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
ASSEMBLE(
    counted,
    X86_OR_ARM(
        ".macro block digit\n"
        "counted_\\digit: incq 8 * \\digit(%rdi)\n"
        "    movb $48 + \\digit, (%rdx); add %rcx, %rdx\n"
        ".endm\n"
        "mov $1, %eax\n"
        "block 0; imul $1664525, %eax; add $1013904223, %eax; js counted_2\n"
        "block 1; bt $29, %eax; jc counted_3\n"
        "block 2\n"
        "block 3; dec %rsi; jnz counted_0\n"
        "mov %rdx, %rax; ret",
        ".macro block digit\n"
        ".globl counted_\\digit\n"
        "counted_\\digit: ldr x5, [x0, 8 * \\digit]; add x5, x5, 1; str x5, [x0, 8 * \\digit]\n"
        "    mov w5, 48 + \\digit; strb w5, [x2]; add x2, x2, x3\n"
        ".endm\n"
        "mov w4, 1; mov w6, 0x660d; movk w6, 0x19, lsl 16; mov w7, 0xf35f\n"
        "block 0; madd w4, w4, w6, w7; tbnz w4, 31, counted_2\n"
        "block 1; tbnz w4, 29, counted_3\n"
        "block 2\n"
        "block 3; subs x1, x1, 1; b.ne counted_0\n"
        "mov x0, x2; ret"));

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
