/* machine.h for x86-64. The server uses only SSE, which leaves the rest of the vectors alone. */
#include "inject/target/fork_server/machine.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#define REGISTERS "rdi, rsi, rsp, rax, rbx, rcx, rdx, rbp, r8, r9, r10, r11, r12, r13, r14, r15"

/* The code below has the offsets. */
__attribute__((used)) struct {
    uint64_t rdi, rsi, rsp, others[13];
    uint64_t flags;
    _Alignas(16) uint8_t vectors[512];
} saved;

__attribute__((used)) _Alignas(16) uint8_t own_stack[SERVER_STACK_SIZE];
_Static_assert(SERVER_STACK_SIZE == 16384, "the code below has it");

__attribute__((visibility("hidden"))) void catch_return(void);

__asm__(".text\n"
        ".irp name, _start, machine_resume, machine_restart, catch_return, machine_call,"
        " machine_call_end, machine_signal_return\n .globl \\name\n .hidden \\name\n .endr\n"
        "_start:\n"
        " .set at, 0\n .irp name, " REGISTERS "\n mov %\\name, saved+at(%rip)\n"
        " .set at, at+8\n .endr\n"
        " lea own_stack+16384(%rip), %rsp\n pushfq\n popq saved+128(%rip)\n"
        " fxsave saved+144(%rip)\n cld\n call serve\n"
        "machine_resume:\n"
        " fxrstor saved+144(%rip)\n pushq saved+128(%rip)\n popfq\n"
        " .set at, 0\n .irp name, " REGISTERS "\n mov saved+at(%rip), %\\name\n"
        " .set at, at+8\n .endr\n"
        " jmp *settings(%rip)\n"
        "catch_return:\n"
        " lea run_returned(%rip), %rdi\n"
        "machine_restart:\n"
        " lea own_stack+16384(%rip), %rsp\n call *%rdi\n"
        "machine_call:\n"
        " mov %rcx, %r10\n mov 8(%rsp), %rax\n syscall\n"
        "machine_call_end:\n"
        " ret\n"
        "machine_signal_return:\n"
        " mov $15, %rax\n syscall\n");

void machine_set_arguments(uint64_t first, uint64_t second)
{
    saved.rdi = first;
    saved.rsi = second;
}

void machine_catch_return(void)
{
    *(uint64_t *)saved.rsp = (uint64_t)catch_return;
}

uint64_t machine_thread(int *direction)
{
    uint64_t base = 0;
    machine_call(ARCH_GET_FS, (long)&base, 0, 0, 0, 0, SYS_arch_prctl);
    *direction = 1;
    return base;
}

uint64_t machine_breakpoint(const void *context)
{
    return (uint64_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - 1;
}

void machine_set_pointer(void *context, uint64_t pointer)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)pointer;
}

void machine_get_arguments(const void *context, long arguments[6])
{
    static const uint8_t order[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    for (unsigned index = 0; index < sizeof(order); index++)
        arguments[index] = ((const ucontext_t *)context)->uc_mcontext.gregs[order[index]];
}

void machine_set_result(void *context, long result)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = result;
}
#endif
