/*
 * Threads add to counters of their processors in a restartable sequence, and no update may be lost.
 * Arguments: the number of threads, and of additions by each. -DSIGNATURE registers with the kernel
 * as a library other than glibc would, and needs GLIBC_TUNABLES=glibc.pthread.rseq=0.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PROCESSORS = 4096,
    THREADS = 16,
};

static long counters[PROCESSORS], additions, restarts;

#ifdef SIGNATURE
static struct rseq *register_thread(void)
{
    static __thread struct rseq own;
    return syscall(SYS_rseq, &own, 32, 0, SIGNATURE) == 0 ? &own : NULL;
}
#else
#define SIGNATURE RSEQ_SIG
static struct rseq *register_thread(void)
{
    return __rseq_size ? (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset) : NULL;
}
#endif

/* The loop makes the sequence long enough to be interrupted now and then. */
__attribute__((noinline)) int try_to_add(struct rseq *area)
{
    unsigned processor = *(volatile unsigned *)&area->cpu_id_start;
    __asm__ goto(
        ".pushsection .data\n"
        ".balign 32\n"
        "descriptor: .quad 0, sequence, committed - sequence, handler\n"
        ".popsection\n"
        "set_up: lea descriptor(%%rip), %%rax\n"
        "        mov %%rax, %[current]\n"
        "sequence: cmp %[processor], %[now]\n"
        "        jne %l[restart]\n"
        "        mov %[counter], %%rax\n"
        "        mov $20000, %%ecx\n"
        "1:      dec %%ecx\n"
        "        jnz 1b\n"
        "        inc %%rax\n"
        "commit: mov %%rax, %[counter]\n"
        "committed:\n"
        ".pushsection .text.handlers, \"ax\"\n"
        "signature: .long %c[signature]\n"
        "handler: jmp %l[restart]\n"
        ".popsection"
        :
        : [current] "m"(area->rseq_cs), [processor] "r"(processor), [now] "m"(area->cpu_id),
          [counter] "m"(counters[processor]), [signature] "i"(SIGNATURE)
        : "rax", "rcx", "memory", "cc"
        : restart);
    return 1;
restart:
    __atomic_fetch_add(&restarts, 1, __ATOMIC_RELAXED);
    return 0;
}

static void *work(void *unused)
{
    struct rseq *area = register_thread();
    for (long done = 0; area && done < additions;)
        done += try_to_add(area);
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    int thread_count = count == 3 ? atoi(arguments[1]) : 0;
    additions = count == 3 ? atol(arguments[2]) : 0;
    for (int index = 0; index < thread_count; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    for (int index = 0; index < thread_count; index++)
        pthread_join(threads[index], NULL);
    long sum = 0;
    for (long index = sysconf(_SC_NPROCESSORS_CONF); index-- > 0;)
        sum += counters[index];
    printf("%ld %ld\n", sum, restarts);
    return 0;
}
