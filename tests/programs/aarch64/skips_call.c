/* Jumps over a system call, and spins just after it until a signal ends the process. */
#include "../work.h"

void spin(int count);
ASSEMBLE(spin, "   cbnz w0, 1f\n"
               "   .globl skipped\n"
               "skipped: mov x8, 172; svc 0\n"
               "1: b 1b");

int main(int count, UNUSED char **arguments)
{
    dprintf(1, "%d\n", getpid());
    spin(count);
}
