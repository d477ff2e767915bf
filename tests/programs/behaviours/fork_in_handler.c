/* A handler forks, so the block that it interrupted goes on in two processes. */
#include "../work.h"

void touch(char *byte);
ASSEMBLE(touch, X86_OR_ARM("inc %eax; incb (%rdi); jmp 2f; 2: jnz 1f; inc %eax; 1: ret",
                           "cmp x0, 0; strb w1, [x0]; b 2f; 2: b.ne 1f; add w1, w1, 1; 1: ret"));

static volatile pid_t child;

HANDLER(handler)
{
    REQUIRE(!mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE));
    child = fork();
}

int main(void)
{
    handle(SIGSEGV, handler, 0);
    touch(map_pages(1, PROT_NONE));
    return child ? work(WEXITSTATUS(wait_status(child))) : other_work(4);
}
