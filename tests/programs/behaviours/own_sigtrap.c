/* The program's own int3, alone in a block or not, and SIGTRAP sent to it; the last is fatal. */
#include "../work.h"

void trap(void);
extern char after_traps[];
ASSEMBLE(trap, "inc %eax; int3; int3; after_traps: inc %eax; ret");

static volatile int traps, sent, in_place;

HANDLER(handler)
{
    traps += info->si_code == SI_KERNEL;
    sent += info->si_code == SI_USER;
    in_place += ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)after_traps;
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
