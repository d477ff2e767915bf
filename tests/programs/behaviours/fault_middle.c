/* A crash between a block's start and its branch, on the block's first visit and on a later one. */
#include "../work.h"

void sum(int **pointers);
ASSEMBLE(sum,
         X86_OR_ARM("   jmp 1f\n"
                    "1: mov (%rdi), %rax; add $8, %rdi; add (%rax), %edx; cmpl $1, (%rax); je 1b\n"
                    "   ret",
                    "   b 1f\n"
                    "1: ldr x1, [x0], 8; add w3, w3, 1; ldr w2, [x1]; cmp w2, 1; b.eq 1b\n"
                    "   ret"));

int main(void)
{
    int value = 1;
    pid_t child = fork();
    if (!child)
        sum((int *[]){NULL});
    work(wait_status(child) % 16);
    sum((int *[]){&value, &value, NULL});
}
