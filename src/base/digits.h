/* Numbers as text, for outputs of millions of lines, where printf would take most of the time. */
#pragma once

#include <stdint.h>
#include <stdio.h>

static inline void print_digits(FILE *out, uint64_t value, unsigned base)
{
    char digits[20];
    unsigned count = 0;
    do
        digits[count++] = "0123456789abcdef"[value % base];
    while (value /= base);
    while (count)
        putc_unlocked(digits[--count], out);
}

static inline void print_decimal(FILE *out, uint64_t value)
{
    print_digits(out, value, 10);
}

/* Without 0x. */
static inline void print_hex(FILE *out, uint64_t value)
{
    print_digits(out, value, 16);
}
