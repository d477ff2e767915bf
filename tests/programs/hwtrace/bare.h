/* For programs without libc, whose every instruction a test can step and encode quickly. */
#pragma once

#define SEPARATE __attribute__((noinline, used))

static inline long system_call(long number, long first, long second, long third)
{
    long result;
    register long fourth __asm__("r10") = 8; /* the size of a signal set */
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(first), "S"(second), "d"(third), "r"(fourth)
                     : "rcx", "r11", "memory");
    return result;
}

int main(void);

__asm__(".text\n"
        ".globl _start, _text\n"
        ".type _start, @function\n"
        "_text:\n"
        "_start: call main\n"
        "    mov %eax, %edi\n"
        "    mov $231, %eax\n"
        "    syscall\n"
        "    hlt\n"
        ".size _start, . - _start\n");
