/* A crash between a block's start and its branch, on the block's first visit and on a later one. */
#include "../work.h"

void sum(int **pointers);
ASSEMBLE(sum, "   jmp 1f\n"
              "1: mov (%rdi), %rax; add $8, %rdi; add (%rax), %edx; cmpl $1, (%rax); je 1b\n"
              "   ret");

int main(void)
{
    int value = 1;
    pid_t child = fork();
    if (!child)
        sum((int *[]){NULL});
    work(wait_status(child) % 16);
    sum((int *[]){&value, &value, NULL});
}
