/* What the programs for `ucov record` share: checks, and branches to count. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, used))

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "requirement failed: %s\n", #condition);                               \
            _exit(77);                                                                             \
        }                                                                                          \
    } while (0)

#ifdef __aarch64__
#define X86_OR_ARM(x86, arm) arm
#else
#define X86_OR_ARM(x86, arm) x86
#endif

/* Where a handler's thread goes on. */
#define POINTER_IN(context) (((ucontext_t *)(context))->uc_mcontext.X86_OR_ARM(gregs[REG_RIP], pc))

/* Defines a function in assembly, where the test depends on the exact instructions. */
#define ASSEMBLE(name, body)                                                                       \
    __asm__(".pushsection .text\n" FUNCTION_START(name) ".type " #name ", @function\n" #name       \
                                                        ": .cfi_startproc\n" body                  \
                                                        "\n.cfi_endproc\n.size " #name             \
                                                        ", . - " #name "\n.popsection")
/* Arm's linker gets the address of a local label wrong if it is taken through the GOT. */
#define FUNCTION_START(name) X86_OR_ARM("", ".balign 4\n.globl " #name "\n")

/* Each number of rounds gives other counts. The volatile keeps the branches. */
#define DEFINE_WORK(name)                                                                          \
    SEPARATE static unsigned name(unsigned rounds)                                                 \
    {                                                                                              \
        volatile unsigned total = 0;                                                               \
        for (unsigned round = 0; round < rounds; round++) {                                        \
            if (round % 3 == 0)                                                                    \
                total += round;                                                                    \
            else if (round & 4)                                                                    \
                total = total * total + 1;                                                         \
        }                                                                                          \
        return total;                                                                              \
    }

DEFINE_WORK(work)
DEFINE_WORK(other_work) /* for code that only one thread, child or handler reaches */

static inline int wait_status(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

#define UNUSED __attribute__((unused))
#define HANDLER(name)                                                                              \
    static void name(UNUSED int signal, UNUSED siginfo_t *info, UNUSED void *context)

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action;
    sigemptyset(&action.sa_mask);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    REQUIRE(!sigaction(signal, &action, NULL));
}

/* A system call from the program's own code, so that a signal arrives at one of its blocks. */
static inline long own_syscall(long number, long first, long second, long third)
{
#ifdef __aarch64__
    register long x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
    return x0;
#else
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
#endif
}

static inline void *map_pages(size_t count, int protection)
{
    void *pages = mmap(NULL, count * 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    return pages;
}
