/*
 * A fault in each place of a run of blocks in turn, whose handler in turn repairs it, skips the
 * instruction or jumps away. Whatever counts are derived from the graph, some fault lies between.
 */
#include "../work.h"

enum {
    PLACES = 8,
    LOAD_SIZE = X86_OR_ARM(7, 4)
};

void visit(char *pages, long path);
ASSEMBLE(visit,
         X86_OR_ARM(".macro load place; .byte 0x44, 0x8b, 0x87; .long 4096 * \\place; .endm\n"
                    "   load 0; test $1, %esi; jz 1f\n"
                    "   load 1; inc %eax; load 2; test $2, %esi; jz 2f\n"
                    "   inc %eax; load 3; jmp 3f\n"
                    "1: load 4\n"
                    "2: inc %eax; load 5\n"
                    "3: load 6; test $4, %esi; jnz 4f\n"
                    "   ret\n"
                    "4: load 7; ret",
                    ".macro load place; ldr x3, [x0, 4096 * \\place]; .endm\n"
                    "   load 0; tbz w1, 0, 1f\n"
                    "   load 1; add w2, w2, 1; load 2; tbz w1, 1, 2f\n"
                    "   add w2, w2, 1; load 3; b 3f\n"
                    "1: load 4\n"
                    "2: add w2, w2, 1; load 5\n"
                    "3: load 6; tbnz w1, 2, 4f\n"
                    "   ret\n"
                    "4: load 7; ret"));

static sigjmp_buf top;
static volatile int reaction;

HANDLER(handler)
{
    if (reaction == 0)
        mprotect(info->si_addr, 1, PROT_READ);
    else if (reaction == 1)
        POINTER_IN(context) += LOAD_SIZE;
    else
        siglongjmp(top, 1);
}

int main(void)
{
    char *pages = map_pages(PLACES, PROT_READ);
    handle(SIGSEGV, handler, SA_NODEFER);
    for (volatile int turn = 0; turn < 3 * PLACES * 4; turn++) {
        static const long paths[] = {0, 1, 3, 7};
        char *page = pages + turn / 4 % PLACES * 4096;
        reaction = turn / 4 / PLACES;
        mprotect(page, 1, PROT_NONE);
        if (!sigsetjmp(top, 0))
            visit(pages, paths[turn % 4]);
        mprotect(page, 1, PROT_READ);
    }
}
