/* Does something by which probes or single steps can show, as its argument says. */
#include <asm/prctl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int count;

static void note(int number)
{
    count += number != 0;
}

/* A handler runs with its signal blocked, and then a step's trap resets the action. */
static int traps(void)
{
    int status = 0;
    signal(SIGTRAP, note);
    raise(SIGTRAP);
    raise(SIGTRAP);
    if (fork() == 0)
        _exit(raise(SIGTRAP) || count != 3);
    wait(&status);
    if (signal(SIGTRAP, SIG_IGN) != note)
        return 1;
    return raise(SIGTRAP) || status || count != 2;
}

static int flags(void)
{
    if (__builtin_ia32_readeflags_u64() & 0x100)
        abort();
    return 0;
}

static int maps(void)
{
    char line[4200];
    for (FILE *file = fopen("/proc/self/maps", "r"); fgets(line, sizeof(line), file);)
        if (strstr(line, "memfd:"))
            note(getppid());
    return 0;
}

/* As if it came early on one side, the signal comes only where there are no detours. */
static int timer(void)
{
    unsigned long base = 0;
    syscall(SYS_arch_prctl, ARCH_GET_GS, &base);
    signal(SIGALRM, note);
    if (!base)
        ualarm(1000, 0);
    while (!base && !count)
        usleep(1000);
    return 0;
}

int main(int argc, char **argv)
{
    const char *habit = argv[argc - 1];
    return !strcmp(habit, "traps")   ? traps()
           : !strcmp(habit, "flags") ? flags()
           : !strcmp(habit, "maps")  ? maps()
                                     : timer();
}
