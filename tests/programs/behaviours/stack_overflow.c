/* The stack runs out at a push and at a call, which kernels emulate: caught twice, then fatal. */
#include "../work.h"

void recurse_on(char *stack);
ASSEMBLE(recurse_on,
         X86_OR_ARM("mov %rdi, %rsp; call recurse; ret", "and sp, x0, -16; bl recurse; ret"));
ASSEMBLE(recurse, X86_OR_ARM("push %rbx; test %rsp, %rsp; jz 1f; call recurse; 1: pop %rbx; ret",
                             "stp x29, x30, [sp, -16]!; cbz x30, 1f; bl recurse\n"
                             "1: ldp x29, x30, [sp], 16; ret"));

static sigjmp_buf top;

HANDLER(handler)
{
    siglongjmp(top, signal);
}

int main(void)
{
    char *pages = map_pages(18, PROT_READ | PROT_WRITE);
    stack_t stack = {.ss_sp = pages + 8192, .ss_size = 65536};
    REQUIRE(!mprotect(pages, 1, PROT_NONE) && !sigaltstack(&stack, NULL));
    handle(SIGSEGV, handler, SA_ONSTACK);
    for (volatile int round = 0; round < 2; round++)
        if (!sigsetjmp(top, 1))
            recurse_on(pages + 4096 + 256 + round * 8);
    signal(SIGSEGV, SIG_DFL);
    recurse_on(pages + 4096 + 256);
}
