/* Children die of a division, ud2, hlt, a call to nowhere, a bad stack, abort() and a signal. */
#include "../work.h"

void divide(void), undefined(void), halt(void), call_nowhere(void), lose_stack(void);
ASSEMBLE(divide, "xor %ecx, %ecx; div %ecx; ret");
ASSEMBLE(undefined, "xor %ecx, %ecx; ud2");
ASSEMBLE(halt, "xor %ecx, %ecx; hlt");
ASSEMBLE(call_nowhere, "xor %ecx, %ecx; call *%rcx; ret");
ASSEMBLE(lose_stack, "xor %esp, %esp; ret");

static void terminate(void)
{
    own_syscall(SYS_kill, getpid(), SIGTERM, 0);
    other_work(3);
}

int main(void)
{
    void (*deaths[])(void) = {divide, undefined, halt, call_nowhere, lose_stack, abort, terminate};
    for (int index = 0; index < 7; index++) {
        pid_t child = fork();
        if (!child)
            deaths[index]();
        REQUIRE(WIFSIGNALED(wait_status(child)));
    }
}
