/* A crash in the first instruction of a block. */
#include "../work.h"

void sum(int **pointers);
ASSEMBLE(sum, X86_OR_ARM("1: mov (%rdi), %rax; test $1, %al; jnz 2f\n"
                         "   add (%rax), %edx; add $8, %rdi; jmp 1b\n"
                         "2: ret",
                         "1: ldr x1, [x0]; tbnz x1, 0, 2f\n"
                         "   ldr w2, [x1]; add x0, x0, 8; b 1b\n"
                         "2: ret"));

int main(void)
{
    int value = 1;
    sum((int *[]){&value, &value, &value, NULL});
}
