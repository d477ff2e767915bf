/* A crash in the first instruction of a block. */
#include "../work.h"

void sum(int **pointers);
ASSEMBLE(sum, "1: mov (%rdi), %rax; test $1, %al; jnz 2f\n"
              "   add (%rax), %edx; add $8, %rdi; jmp 1b\n"
              "2: ret");

int main(void)
{
    int value = 1;
    sum((int *[]){&value, &value, &value, NULL});
}
