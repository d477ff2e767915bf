/* The program's own int3, alone in a block or not, and SIGTRAP sent to it; the last is fatal. */
#include "../work.h"

void trap(void);
extern char after_traps[];
ASSEMBLE(
    trap,
    X86_OR_ARM("inc %eax; int3; int3; after_traps: inc %eax; ret",
               "add w0, w0, 1; brk 0; brk 0; .globl after_traps; after_traps: add w0, w0, 1; ret"));

static volatile int traps, sent, in_place;

HANDLER(handler)
{
    int is_trap = info->si_code == X86_OR_ARM(SI_KERNEL, TRAP_BRKPT);
    traps += is_trap;
    POINTER_IN(context) += is_trap * X86_OR_ARM(0, 4);
    sent += info->si_code == SI_USER;
    in_place += POINTER_IN(context) == (long long)after_traps;
}

int main(void)
{
    /* Single-stepping would reset the handler if the signal were blocked inside it. */
    handle(SIGTRAP, handler, SA_NODEFER);
    trap();
    trap();
    kill(getpid(), SIGTRAP);
    REQUIRE(traps == 4 && sent == 1 && in_place == 2);
    signal(SIGTRAP, SIG_DFL);
    trap();
}
