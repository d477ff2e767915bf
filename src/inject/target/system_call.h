/* System calls without the C library, so that the target's errno and state stay untouched. */
#pragma once

#include <sys/syscall.h>

/* Returns the result, or minus the error number. */
static inline long system_call(long number, long first, long second, long third, long fourth)
{
#ifdef __aarch64__
    register long x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    /* clone() takes the address for the child's id in the fifth place here. */
    register long x3 __asm__("x3") = fourth, x4 __asm__("x4") = number == SYS_clone ? fourth : 0;
    register long x5 __asm__("x5") = 0, x8 __asm__("x8") = number;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
#else
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = 0;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#endif
}
