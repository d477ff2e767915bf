/* A crash in an instruction that takes no uprobe, before the block's first one that does. */
#include "../work.h"

void increase(int *pointer);
ASSEMBLE(increase, X86_OR_ARM("   test $1, %dil; jnz 1f\n"
                              "   lock incl (%rdi); mov $1, %eax\n"
                              "1: ret",
                              "   tbnz x0, 0, 1f\n"
                              "   ldxr w1, [x0]; mov w0, 1\n"
                              "1: ret"));

int main(void)
{
    increase(NULL);
}
