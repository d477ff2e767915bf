/* Fails with status 9 unless it finds the process fresh, and then leaves it as its input says. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIXED_PAGE ((void *)0x200000000)

static int runs;
static __thread int thread_runs;
static char *volatile kept;

static void say_goodbye(void)
{
    dprintf(open("log", O_WRONLY | O_APPEND | O_CREAT, 0600), "%d\n", getpid());
}

static int is_fresh(void)
{
    struct sigaction action;
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return runs++ == 0 && thread_runs++ == 0 && !getenv("SEEN") && dup(STDERR_FILENO) == 3 &&
           fcntl(STDOUT_FILENO, F_GETFD) == 0 && sigaction(SIGUSR2, NULL, &action) == 0 &&
           action.sa_handler == SIG_DFL && !sigismember(&mask, SIGTERM) &&
           access("input", F_OK) == 0 &&
           mmap(FIXED_PAGE, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                0) == FIXED_PAGE;
}

int main(int argc, char **argv)
{
    if (!is_fresh())
        return 9;
    int wish = getc(argc > 1 ? fopen(argv[1], "r") : stdin);
    atexit(say_goodbye);
    setenv("SEEN", "1", 1);
    kept = memset(malloc(100000), 1, 100000);
    signal(SIGUSR2, SIG_IGN);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    fclose(stdout);
    if (wish == 'd' && chdir("/") < 0)
        return 8;
    if (wish == 'c')
        abort();
    if (wish == 'e')
        exit(3);
    return 0;
}
