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

/* Writes to memory, and gives the end. */
static inline uint8_t *put_decimal(uint8_t *at, uint64_t value)
{
    uint8_t *end = at + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (uint8_t *digit = end; digit > at; value /= 10)
        *--digit = (uint8_t)('0' + value % 10);
    return end;
}

/* Without 0x. */
static inline void print_hex(FILE *out, uint64_t value)
{
    print_digits(out, value, 16);
}
