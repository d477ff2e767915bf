/* Prints what a process inherits, and copies its input to both outputs. */
#include <fcntl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "ballast.h"

static void print_signals(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        printf("signal %d: %d %d\n", signal, sigismember(&blocked, signal),
               action.sa_handler == SIG_IGN);
    }
}

static void print_mappings(const char *program)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, end, offset;
    for (char line[4096], rights[5]; maps && fgets(line, sizeof line, maps);)
        if (strstr(line, program) &&
            sscanf(line, "%lx-%lx %4s %lx", &start, &end, rights, &offset) == 4)
            printf("mapping of %lu bytes from %lu, %s\n", end - start, offset, rights);
}

int main(int count, char **arguments)
{
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d\n", descriptor);
    for (int index = 0; index < count; index++)
        printf("argument %s\n", arguments[index]);
    for (char **variable = environ; *variable; variable++)
        printf("variable %s\n", *variable);
    struct rlimit limit;
    for (int resource = 0; !getrlimit(resource, &limit); resource++)
        printf("limit %d: %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
    print_signals();
    char program[4096] = "", folder[4096];
    REQUIRE(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    printf("%s in %s\n", program, getcwd(folder, sizeof folder));
    print_mappings(program);
    printf("user %d, group %d, umask %o, process group %d, personality %x, no new privileges %d\n",
           getuid(), getgid(), umask(0), getpgrp(), personality(-1),
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
    for (int byte; (byte = getchar()) != EOF;) {
        putchar(byte);
        fputc(byte, stderr);
    }
    return 42;
}
