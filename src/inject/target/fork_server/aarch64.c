/* machine.h for AArch64. Going on at an address takes a register: x17, which linkers may use. */
#include "inject/target/fork_server/machine.h"

#ifdef __aarch64__
#include <sys/ucontext.h>

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16"
#define HIGH "18,19,20,21,22,23,24,25,26,27,28,29,30"

/* The code below has the offsets. */
__attribute__((used)) struct {
    uint64_t general[31], stack, flags;
    _Alignas(16) uint8_t vectors[32][16];
} saved;

__attribute__((used)) _Alignas(16) uint8_t own_stack[SERVER_STACK_SIZE];
_Static_assert(SERVER_STACK_SIZE == 16384, "the code below has it");

__attribute__((visibility("hidden"))) void catch_return(void);

__asm__(".text\n"
        ".irp name, _start, machine_resume, machine_restart, catch_return, machine_call,"
        " machine_call_end, machine_signal_return\n .globl \\name\n .hidden \\name\n .endr\n"
        "_start:\n"
        " adr x17, saved\n"
        " .irp n, " LOW "," HIGH "\n str x\\n, [x17, 8*\\n]\n .endr\n"
        " .irp n, " LOW ",17," HIGH ",31\n str q\\n, [x17, 272+16*\\n]\n .endr\n"
        " mov x0, sp\n mrs x1, nzcv\n stp x0, x1, [x17, 248]\n"
        " adr x0, serve\n b machine_restart\n"
        "machine_resume:\n"
        " adr x17, saved\n"
        " ldp x0, x1, [x17, 248]\n mov sp, x0\n msr nzcv, x1\n"
        " .irp n, " LOW ",17," HIGH ",31\n ldr q\\n, [x17, 272+16*\\n]\n .endr\n"
        " .irp n, " LOW "," HIGH "\n ldr x\\n, [x17, 8*\\n]\n .endr\n"
        " ldr x17, settings\n ret x17\n"
        "catch_return:\n"
        " adr x0, run_returned\n"
        "machine_restart:\n"
        " adr x1, own_stack+16384\n mov sp, x1\n blr x0\n"
        "machine_call:\n"
        " mov x8, x6\n svc 0\n"
        "machine_call_end:\n"
        " ret\n"
        "machine_signal_return:\n"
        " mov x8, 139\n svc 0\n");

void machine_set_arguments(uint64_t first, uint64_t second)
{
    saved.general[0] = first;
    saved.general[1] = second;
}

void machine_catch_return(void)
{
    saved.general[30] = (uint64_t)catch_return;
}

uint64_t machine_thread(int *direction)
{
    *direction = -1;
    return (uint64_t)__builtin_thread_pointer();
}

uint64_t machine_breakpoint(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.pc;
}

void machine_set_pointer(void *context, uint64_t pointer)
{
    ((ucontext_t *)context)->uc_mcontext.pc = pointer;
}

void machine_get_arguments(const void *context, long arguments[6])
{
    for (unsigned index = 0; index < 6; index++)
        arguments[index] = (long)((const ucontext_t *)context)->uc_mcontext.regs[index];
}

void machine_set_result(void *context, long result)
{
    ((ucontext_t *)context)->uc_mcontext.regs[0] = (uint64_t)result;
}
#endif
