/*
 * Waits in a signal handler until its input ends. The handler then returns to an instruction that
 * lies within the first bytes of a function, where a detour's jump would go.
 */
#include "../work.h"

long load(const long *from);
ASSEMBLE(load, "cltd; mov (%rdi), %rax; add $0x1000, %rax; ret");

static void *page;

HANDLER(wait_for_end)
{
    char byte;
    REQUIRE(dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0 && read(STDIN_FILENO, &byte, 1) == 0);
    REQUIRE(!mprotect(page, 4096, PROT_READ));
}

int main(void)
{
    page = map_pages(1, PROT_NONE);
    handle(SIGSEGV, wait_for_end, SA_RESETHAND);
    return load(page) != 0x1000 || !work(5);
}
