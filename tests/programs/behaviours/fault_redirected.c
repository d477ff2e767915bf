/* A handler resumes in another block, as the null checks of language runtimes do. */
#include "../work.h"

int load(int *pointer);
extern char recovery[];
ASSEMBLE(load, X86_OR_ARM("   test $1, %dil; jnz recovery\n"
                          "   xor %eax, %eax; add (%rdi), %eax; jmp 1f\n"
                          "recovery: mov $7, %eax\n"
                          "1: ret",
                          "   tbnz x0, 0, recovery\n"
                          "   mov w1, 0; ldr w0, [x0]; b 1f\n"
                          ".globl recovery; recovery: mov w0, 7\n"
                          "1: ret"));

HANDLER(handler)
{
    POINTER_IN(context) = (long long)recovery;
}

int main(void)
{
    int one = 1;
    handle(SIGSEGV, handler, 0);
    REQUIRE(load(NULL) + load(&one) + load(NULL) + load((int *)1) == 22);
}
