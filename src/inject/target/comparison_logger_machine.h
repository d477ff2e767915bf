/* What the logger of comparisons needs of the processor. Only x86-64 has copies that call it. */
#pragma once

/* `registers` are the program's, by their numbers in arch/effect.h. */
__attribute__((used)) void log_comparison(uint32_t index, const uint64_t *registers);

#ifdef __x86_64__
/* The caller has stepped over the red zone and pushed the index. Flags are saved as well. */
__asm__(".text\n.globl _start\n_start:\n"
        " pushfq\n"
        " .irp name, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rsp, rbx, rdx, rcx, rax\n"
        " push %\\name\n .endr\n"
        " mov %rsp, %rbx\n lea 152+128(%rsp), %rax\n mov %rax, 32(%rsp)\n"
        " mov 144(%rsp), %edi\n mov %rsp, %rsi\n and $-16, %rsp\n cld\n call log_comparison\n"
        " mov %rbx, %rsp\n"
        " .irp name, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        " pop %\\name\n .endr\n"
        " popfq\n ret $8+128\n");

static inline long read_own_memory(const struct iovec *to, const struct iovec *from, long parts)
{
    long result = SYS_getpid;
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11");
    long process = result;
    result = SYS_process_vm_readv;
    register long r10 __asm__("r10") = (long)from;
    register long r8 __asm__("r8") = parts;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(process), "S"(to), "d"(1L), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}
#else
static inline long read_own_memory(const struct iovec *to, const struct iovec *from, long parts)
{
    (void)to, (void)from, (void)parts;
    return -1;
}
#endif
