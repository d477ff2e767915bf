/* Children die of a division or brk, ud2, hlt, a call to nowhere, a bad stack, abort() and a
 * signal. */
#include "../work.h"

void divide(void), undefined(void), halt(void), call_nowhere(void), lose_stack(void);
ASSEMBLE(divide, X86_OR_ARM("xor %ecx, %ecx; div %ecx; ret", "mov x1, 0; brk 1000; ret"));
ASSEMBLE(undefined, X86_OR_ARM("xor %ecx, %ecx; ud2", "mov x1, 0; udf 0"));
ASSEMBLE(halt, X86_OR_ARM("xor %ecx, %ecx; hlt", "mov x1, 0; hlt 0"));
ASSEMBLE(call_nowhere, X86_OR_ARM("xor %ecx, %ecx; call *%rcx; ret", "mov x1, 0; blr x1; ret"));
ASSEMBLE(lose_stack,
         X86_OR_ARM("xor %esp, %esp; ret", "mov x1, 0; mov sp, x1; ldr x30, [sp]; ret"));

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
