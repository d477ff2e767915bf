/* A crash in an instruction that takes no uprobe, before the block's first one that does. */
#include "../work.h"

void increase(int *pointer);
ASSEMBLE(increase, "   test $1, %dil; jnz 1f\n"
                   "   lock incl (%rdi); mov $1, %eax\n"
                   "1: ret");

int main(void)
{
    increase(NULL);
}
