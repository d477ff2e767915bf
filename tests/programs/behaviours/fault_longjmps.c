/* A handler abandons blocks half-way, so they start more often than they branch. */
#include "../work.h"

int check(int *pointer);
ASSEMBLE(check, X86_OR_ARM("   xor %eax, %eax; test $1, %dil; jnz 1f\n"
                           "   inc %eax; cmpl $0, (%rdi); je 1f\n"
                           "   inc %eax\n"
                           "1: ret",
                           "   mov x1, x0; mov w0, 0; tbnz x1, 0, 1f\n"
                           "   add w0, w0, 1; ldr w2, [x1]; cbz w2, 1f\n"
                           "   add w0, w0, 1\n"
                           "1: ret"));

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
