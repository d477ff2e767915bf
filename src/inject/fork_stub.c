/* The fork server's code. It calls no library, because a static target may have none. */
#include "inject/fork_stub.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define TEXT(number) #number
#define NUMBER(constant) "$" TEXT(constant)
#define SYSTEM_CALL(name) "mov " NUMBER(SYS_##name) ", %eax\n syscall\n"

/* The C library keeps the thread's id at the address that it gave the kernel, as fork() knows. */
#define CLONE_FLAGS (CLONE_PARENT | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD)
#define SAVED_REGISTERS "rax, rbx, rcx, rdx, rsi, rdi, r8, r10, r11"
#define RESTORED_REGISTERS "r11, r10, r8, rdi, rsi, rdx, rcx, rbx, rax"

extern const uint8_t fork_stub_start[] __attribute__((visibility("hidden")));
extern const uint8_t fork_stub_settings[] __attribute__((visibility("hidden")));

/* clang-format off */
__asm__(".pushsection .rodata\n"
        "fork_stub_start:\n"
        "   lea -128(%rsp), %rsp\n"             /* past the red zone */
        "   pushfq\n"
        "   .irp register, " SAVED_REGISTERS "\n push %\\register\n .endr\n"
        "   push $0\n"                          /* 8(%rsp): the address of the thread's id */
        "   mov " NUMBER(PR_GET_TID_ADDRESS) ", %edi\n"
        "   mov %rsp, %rsi\n"
            SYSTEM_CALL(prctl)
        "   push $0\n"                          /* (%rsp): the request, then the reply */
        "   lea 9f+8(%rip), %rbx\n"             /* this server's pipes */

        "1: mov (%rbx), %edi\n"
        "   mov %rsp, %rsi\n"
        "   mov $1, %edx\n"
            SYSTEM_CALL(read)
        "   neg %eax\n"
        "   cmp " NUMBER(EINTR) ", %eax\n"
        "   je 1b\n"
        "   cmp $-1, %eax\n"
        "   je 2f\n"
        "   xor %edi, %edi\n"
            SYSTEM_CALL(exit_group)

        "2: mov " NUMBER(CLONE_FLAGS) ", %edi\n"
        "   xor %esi, %esi\n"
        "   xor %edx, %edx\n"
        "   mov 8(%rsp), %r10\n"
        "   xor %r8d, %r8d\n"
            SYSTEM_CALL(clone)
        "   test %eax, %eax\n"
        "   jz 3f\n"
        "   mov %eax, (%rsp)\n"
        "   mov 4(%rbx), %edi\n"
        "   mov %rsp, %rsi\n"
        "   mov $4, %edx\n"
            SYSTEM_CALL(write)
        "   jmp 1b\n"

        "3: mov " NUMBER(PR_SET_PDEATHSIG) ", %edi\n"
        "   mov " NUMBER(SIGKILL) ", %esi\n"
            SYSTEM_CALL(prctl)
        "   add $8, %rbx\n"
        "   cmpb $0, (%rsp)\n"
        "   jne 1b\n"
        "   .irp offset, 8, 12, 16, 20\n"
        "   mov 9f+\\offset(%rip), %edi\n"
            SYSTEM_CALL(close)
        "   .endr\n"
        "   add $16, %rsp\n"
        "   .irp register, " RESTORED_REGISTERS "\n pop %\\register\n .endr\n"
        "   popfq\n"
        "   lea 128(%rsp), %rsp\n"
        "   jmp *9f(%rip)\n"
        "fork_stub_settings:\n"
        "9:\n"
        ".popsection");
/* clang-format on */

struct error *fork_stub_image(const struct fork_settings *settings, struct buffer *image)
{
    put_bytes(image, fork_stub_start, (uintptr_t)fork_stub_settings - (uintptr_t)fork_stub_start);
    put_bytes(image, settings, sizeof(*settings));
    return buffer_check(image);
}
