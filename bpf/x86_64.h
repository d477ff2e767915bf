/* What the BPF program and user space both read from the registers of x86-64. */
#pragma once

#include <linux/types.h>

/* The condition is the low four bits of the opcode, of which the lowest negates the rest. */
static inline __u32 x86_64_condition_holds(__u32 condition, __u64 flags)
{
    __u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    __u32 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    __u32 truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                   parity << 5 | less << 6 | (less | zero) << 7;
    return (truths >> (condition >> 1 & 7) ^ condition) & 1;
}

#ifdef __x86_64__
#define KERNEL_REGISTERS struct pt_regs
#define POINTER_OF(registers) ((registers)->rip)
#define STACK_OF(registers) ((registers)->rsp)
#define PASSES_TEST(registers, test) x86_64_condition_holds(test, (registers)->eflags)
#define DIGEST_REGISTERS(registers)                                                                \
    ((registers)->rsp + (registers)->rax * 3 + (registers)->rbx * 5 + (registers)->rcx * 7 +       \
     (registers)->rdx * 11 + (registers)->rsi * 13 + (registers)->rdi * 17 +                       \
     (registers)->rbp * 19 + (registers)->r12 * 23)
#endif
