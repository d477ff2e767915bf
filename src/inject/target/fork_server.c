/* The fork server of inject/fork_stub.h. It calls no library, because a static target may have
 * none. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "inject/fork_protocol.h"
#include "inject/target/system_call.h"

/* The C library keeps the thread's id at the address that it gave the kernel, as fork() knows. */
#define CLONE_FLAGS (CLONE_PARENT | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD)

/* Among the constants, since no writable segment is planted. */
__attribute__((used, section(".rodata")))
const struct fork_settings placeholder = {.resume = FORK_PLACEHOLDER};
/* The compiler must not take the placeholder's values for granted. */
#define settings (*(const volatile struct fork_settings *)&placeholder)

void serve(void);

/* Returns in each child that is to run the program. It touches no vector register. */
__attribute__((used, target("general-regs-only"))) void serve(void)
{
    long thread_id_address = 0;
    system_call(SYS_prctl, PR_GET_TID_ADDRESS, (long)&thread_id_address, 0, 0);
    for (unsigned server = 0;;) {
        uint8_t request = FORK_RUN;
        long size = system_call(SYS_read, settings.pipes[server].request, (long)&request, 1, 0);
        if (size == -EINTR)
            continue;
        if (size != 1)
            system_call(SYS_exit_group, 0, 0, 0, 0);
        int32_t child = (int32_t)system_call(SYS_clone, CLONE_FLAGS, 0, 0, thread_id_address);
        if (child) {
            system_call(SYS_write, settings.pipes[server].reply, (long)&child, sizeof(child), 0);
            continue;
        }
        system_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0);
        if (request == FORK_RUN)
            break;
        server = 1;
    }
    for (unsigned server = 0; server < 2; server++) {
        system_call(SYS_close, settings.pipes[server].request, 0, 0, 0);
        system_call(SYS_close, settings.pipes[server].reply, 0, 0, 0);
    }
}

/* Comes between two instructions of the program, so it saves what a callee need not. */
#ifdef __aarch64__
/* All but x17, which any call may lose. A return needs no landing pad. */
__asm__(".text\n.globl _start\n_start:\n"
        "mrs x17, nzcv\n"
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 30\n"
        "str x\\number, [sp, #-16]!\n .endr\n bl serve\n"
        ".irp number, 30, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0\n"
        "ldr x\\number, [sp], #16\n .endr\n"
        "msr nzcv, x17\n ldr x17, placeholder\n ret x17\n");
#else
__asm__(".text\n.globl _start\n_start:\n"
        "lea -128(%rsp), %rsp\n pushfq\n"
        ".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp\n push %\\name\n .endr\n"
        "mov %rsp, %rbp\n and $-16, %rsp\n call serve\n mov %rbp, %rsp\n"
        ".irp name, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n pop %\\name\n .endr\n"
        "popfq\n lea 128(%rsp), %rsp\n jmp *placeholder(%rip)\n");
#endif
