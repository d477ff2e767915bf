/*
 * Indirect calls and jumps of every form. An argument names the place to start at, so that each of
 * the processes that it runs in turn meets the targets in another order, and at another address.
 */
#include "../work.h"

typedef long operation(long);

#define OPERATION(name, result)                                                                    \
    SEPARATE static long name(long value)                                                          \
    {                                                                                              \
        return result;                                                                             \
    }

OPERATION(common, value + 1)
OPERATION(twice, value * 2)
OPERATION(halve, value / 2)
OPERATION(negate, -value)
OPERATION(square, value *value % 1009)
OPERATION(mask, value & 77)

operation *volatile operations[] = {common, twice, halve, negate, square, mask};
operation *volatile slot = twice;
__thread operation *own_slot = halve;

SEPARATE static long mostly_common(long round)
{
    return operations[round % 20 ? 0 : 1](round) + 1;
}

SEPARATE static long tail_call(long round)
{
    return operations[round % 6](round);
}

/* Takes a value and an operation. The notes borrow rax and rcx. */
long each_operand(long value, operation *chosen);
ASSEMBLE(each_operand, "push %rsi; push %r12; push %r13; mov %rsi, %r12; lea 16(%rsp), %r13\n"
                       "mov %r12, %rax; call *%rax; mov %r12, %rcx; call *%rcx\n"
                       "call *%r12; notrack call *%r12; call *16(%rsp); call *(%r13)\n"
                       "lea -16(%r13), %rax; mov $2, %ecx; call *(%rax,%rcx,8)\n"
                       "xor %r9d, %r9d; call *(%r13,%r9); call *slot(%rip)\n"
                       "call *%fs:own_slot@tpoff; pop %r13; pop %r12; pop %rsi; ret");

/* Two jumps with one table, whose edges the counts of the targets do not tell. */
SEPARATE static long shared_table(long round)
{
    static void *const labels[] = {&&first, &&second, &&third};
    if (round & 1) {
        __asm__ volatile("nop");
        __asm__ goto("jmp *%0" : : "r"(labels[round % 3]) : : first, second, third);
    }
    __asm__ goto("jmp *%0" : : "r"(labels[round % 5 ? 2 : 0]) : : first, second, third);
first:
    return work(1);
second:
    return other_work(2);
third:
    return 3;
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

SEPARATE static long into_library(void)
{
    int numbers[] = {3, 1, 4, 1, 5};
    __typeof__(qsort) *volatile sort = qsort;
    __typeof__(labs) *volatile magnitude = labs;
    sort(numbers, 5, sizeof(*numbers), compare);
    return magnitude(numbers[0]) + 1;
}

static void *run_rounds(void *start)
{
    long total = into_library();
    for (long round = (long)start; round < 40; round++)
        total += mostly_common(round) + tail_call(round) + shared_table(round) +
                 each_operand(round, operations[round % 3]);
    return (void *)total;
}

int main(int count, char **arguments)
{
    long start = count > 1 ? atol(arguments[1]) : 0;
    printf("%ld\n", (long)run_rounds((void *)start));
    fflush(stdout);
    if (count > 1)
        pthread_join(start_thread(run_rounds, (void *)start + 1), NULL);
    if (count > 2) {
        arguments[1] = arguments[0];
        execv(arguments[0], arguments + 1);
    }
    return 0;
}
