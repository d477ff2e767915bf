/* Which way a branch goes. The BPF program includes this too. */
#pragma once

/* The condition is the low four bits of the opcode, of which the lowest negates the rest. */
static inline unsigned x86_64_condition_holds(unsigned condition, unsigned long long flags)
{
    unsigned carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    unsigned sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    unsigned truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                      parity << 5 | less << 6 | (less | zero) << 7;
    return (truths >> (condition >> 1 & 7) ^ condition) & 1;
}
