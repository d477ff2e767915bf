/* What the BPF program and user space both read from the registers of AArch64. */
#pragma once

#include <linux/types.h>

/*
 * The test that a branch makes, in 13 bits. The lowest negates it. Without either of these marks it
 * is a condition code. With one, a register's number follows, and then that of a bit, or 1 for a
 * test of all 64 bits.
 */
#define AARCH64_TEST_BIT (1 << 12)
#define AARCH64_TEST_ZERO (1 << 11)

static inline __u32 aarch64_condition_holds(__u32 condition, __u64 flags)
{
    __u32 negative = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1;
    __u32 overflow = flags >> 28 & 1, at_least = negative ^ overflow ^ 1;
    __u32 truths = zero | carry << 1 | negative << 2 | overflow << 3 | (carry & ~zero) << 4 |
                   at_least << 5 | (at_least & ~zero) << 6 | 1 << 7;
    return (truths >> (condition >> 1 & 7) ^ condition) & 1;
}

/* The verifier lets a program read its registers only at constant offsets. */
static inline __attribute__((always_inline)) __u64 aarch64_register(const volatile __u64 *registers,
                                                                    __u32 number)
{
    __u64 value = 0;
#ifdef __bpf__
#pragma unroll
#endif
    for (__u32 index = 0; index < 31; index++)
        value |= registers[index] & -(__u64)(index == number);
    return value;
}

static inline __attribute__((always_inline)) __u32 aarch64_passes_test(const __u64 *registers,
                                                                       __u64 flags, __u32 test)
{
    if (!(test & (AARCH64_TEST_BIT | AARCH64_TEST_ZERO)))
        return aarch64_condition_holds(test, flags);
    __u64 value = aarch64_register(registers, test >> 1 & 31);
    __u32 detail = test >> 6 & 63;
    __u64 mask = test & AARCH64_TEST_BIT ? 1ULL << detail : detail & 1 ? ~0ULL : 0xffffffff;
    return (!(value & mask) ^ test) & 1;
}

static inline __attribute__((always_inline)) __u64 aarch64_digest(const __u64 *registers,
                                                                  __u64 stack)
{
#ifdef __bpf__
#pragma unroll
#endif
    for (__u32 index = 0; index < 31; index++)
        stack = stack * 3 + registers[index];
    return stack;
}

#ifdef __aarch64__
#define KERNEL_REGISTERS struct user_pt_regs
#define POINTER_OF(registers) ((registers)->pc)
#define STACK_OF(registers) ((registers)->sp)
#define PASSES_TEST(registers, test)                                                               \
    aarch64_passes_test((registers)->regs, (registers)->pstate, test)
#define DIGEST_REGISTERS(registers) aarch64_digest((registers)->regs, (registers)->sp)
#endif
