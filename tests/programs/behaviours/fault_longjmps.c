/* A handler abandons blocks half-way, so they start more often than they branch. */
#include "../work.h"

int check(int *pointer);
ASSEMBLE(check, "   xor %eax, %eax; test $1, %dil; jnz 1f\n"
                "   inc %eax; cmpl $0, (%rdi); je 1f\n"
                "   inc %eax\n"
                "1: ret");

static sigjmp_buf top;

HANDLER(handler)
{
    siglongjmp(top, signal);
}

int main(void)
{
    static int zero, one = 1;
    static int *pointers[] = {NULL, &zero, NULL, &one, (int *)1, &one, NULL};
    handle(SIGSEGV, handler, 0);
    for (volatile int index = 0; index < 7; index++)
        if (!sigsetjmp(top, 1))
            work(check(pointers[index]));
}
