/* A handler repairs faults at a block's start and in its middle; the block is not repeated. */
#include "../work.h"

void touch(char *first, char *second);
ASSEMBLE(touch, X86_OR_ARM("   jmp 1f\n"
                           "1: incb (%rdi); inc %eax; incb (%rsi); testb $1, (%rsi); jz 2f\n"
                           "   inc %eax\n"
                           "2: ret",
                           "   b 1f\n"
                           "1: strb w2, [x0]; add w2, w2, 1; ldrb w3, [x1]; add w3, w3, 1\n"
                           "   strb w3, [x1]; tbz w3, 0, 2f\n"
                           "   add w2, w2, 1\n"
                           "2: ret"));

HANDLER(repair)
{
    REQUIRE(!mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE));
}

int main(void)
{
    char *pages = map_pages(2, PROT_NONE);
    handle(SIGSEGV, repair, 0);
    for (volatile int round = 0; round < 5; round++) {
        touch(pages, pages + 4096);
        REQUIRE(!mprotect(pages + round % 2 * 4096, 1, PROT_NONE));
    }
    REQUIRE(pages[4096] == 5);
}
