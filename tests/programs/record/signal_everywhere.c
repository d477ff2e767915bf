/*
 * Runs the functions of tests/e2e/random_functions.py from a fixed state, and prints the registers
 * that a signal handler sees in them. The argument says which signals there are:
 *
 *     step    one run, with the trap flag
 *     break   a run for each byte of the functions and of their copies, with a hardware breakpoint
 *             there that sends a signal. The number of runs comes last
 */
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "../work.h"

enum {
    STATUS_FLAGS = 0x8d5,
    TRAP_FLAG = 0x100,
    NO_BREAKPOINTS = 78,
    STACK_WORDS = 512,
};

extern char generated_0[], end_of_generated[];
long cell, other_cell, stack[STACK_WORDS], saved_stack, results[2];
void run(long flags);
ASSEMBLE(run, "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
              "mov %rsp, saved_stack; mov $stack + 8 * 512, %esp; push %rdi\n"
              ".irp name, ax, bx, cx, dx, si, di, bp, 8, 9, 10, 12, 13\n"
              "    imul $-1234567, %rsp, %r\\name; lea 77(%rax,%r\\name,2), %rax\n"
              ".endr\n"
              "mov $9999, %r11d; mov $other_cell, %r14d; mov $12, %r15d\n"
              "popf; call generated_0; pushf; mov (%rsp), %r9; pushq $0; popf\n"
              ".irp name, bx, cx, dx, si, di, bp, 8, 12, 13\n"
              "    rol $7, %rax; add %r\\name, %rax\n"
              ".endr\n"
              "mov %rax, results; and $0x8d5, %r9; mov %r9, results + 8; mov saved_stack, %rsp\n"
              "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");

HANDLER(print_state)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (registers[REG_RSP] - (long)stack > (long)sizeof(stack))
        return;
    printf("%llx %llx", registers[REG_RIP], registers[REG_EFL] & STATUS_FLAGS);
    for (int index = 0; index < REG_RIP; index++)
        printf(" %llx", index == REG_R11 ? registers[index] & ~TRAP_FLAG : registers[index]);
    printf(" %lx %lx\n", cell, other_cell);
}

static void run_afresh(long flags)
{
    cell = other_cell = 3;
    run(flags);
}

static struct perf_event_attr breakpoint = {
    .type = PERF_TYPE_BREAKPOINT,
    .size = sizeof(breakpoint),
    .bp_type = HW_BREAKPOINT_X,
    .bp_len = sizeof(long),
    .sample_period = 1,
    .disabled = 1,
    .exclude_kernel = 1,
    .exclude_hv = 1,
};

static long break_in(unsigned long start, unsigned long end, const long *expected)
{
    for (breakpoint.bp_addr = start; breakpoint.bp_addr < end; breakpoint.bp_addr++) {
        int event = (int)syscall(SYS_perf_event_open, &breakpoint, 0, -1, -1, 0);
        if (event < 0)
            exit(NO_BREAKPOINTS);
        REQUIRE(!fcntl(event, F_SETOWN, getpid()) && !fcntl(event, F_SETSIG, SIGUSR1) &&
                !fcntl(event, F_SETFL, O_ASYNC) && !ioctl(event, PERF_EVENT_IOC_REFRESH, 1));
        run_afresh(0);
        close(event);
        REQUIRE(!memcmp(results, expected, sizeof(results)));
    }
    return (long)(end - start);
}

static long break_in_copies(const long *expected)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    while (fgets(line, sizeof(line), maps)) {
        char *rest;
        unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
        if (!strstr(line, "r-xp") || !strstr(line, "memfd:"))
            continue;
        while (!((char *)end)[-1])
            end--;
        return break_in(start, end, expected);
    }
    return 0;
}

int main(int count, char **arguments)
{
    static char handler_stack[1 << 16];
    REQUIRE(count > 1 && !sigaltstack(&(stack_t){handler_stack, 0, sizeof(handler_stack)}, NULL));
    handle(SIGTRAP, print_state, SA_ONSTACK);
    handle(SIGUSR1, print_state, SA_ONSTACK);
    int steps = !strcmp(arguments[1], "step");
    run_afresh(steps ? TRAP_FLAG : 0);
    long expected[] = {results[0], results[1]}, runs = 1;
    if (!steps)
        runs += break_in((unsigned long)generated_0, (unsigned long)end_of_generated, expected) +
                break_in_copies(expected);
    printf("%lx %lx %ld\n", expected[0], expected[1], runs);
}
