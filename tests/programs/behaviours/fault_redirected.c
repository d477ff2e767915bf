/* A handler resumes in another block, as the null checks of language runtimes do. */
#include "../work.h"

int load(int *pointer);
extern char recovery[];
ASSEMBLE(load, "   test $1, %dil; jnz recovery\n"
               "   xor %eax, %eax; add (%rdi), %eax; jmp 1f\n"
               "recovery: mov $7, %eax\n"
               "1: ret");

HANDLER(handler)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)recovery;
}

int main(void)
{
    int one = 1;
    handle(SIGSEGV, handler, 0);
    REQUIRE(load(NULL) + load(&one) + load(NULL) + load((int *)1) == 22);
}
