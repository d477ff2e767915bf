/* Spends long in libc, and is called back, interrupted and stopped there. It prints what it
 * noticed. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf recovery;
static char text[1 << 20], other_stack[1 << 16];

static void leave(int signal)
{
    siglongjmp(recovery, signal);
}

static int compare(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

/* Millions of instructions, none of them ours. */
static void stay_in_libc(void)
{
    printf("%d\n", (int)strlen(strfry(text)));
}

static void show_own_protection(void)
{
    char line[512], protection[8];
    unsigned long start, end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof(line), maps)) /* NOLINTNEXTLINE(cert-err34-c) */
        if (sscanf(line, "%lx-%lx %7s", &start, &end, protection) == 3 &&
            (unsigned long)leave - start < end - start)
            puts(protection);
    fclose(maps);
}

static void be_interrupted(void)
{
    if (sigsetjmp(recovery, 1))
        return;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    for (;;)
        strfry(text + sizeof(text) - 20000);
}

/* printf() needs more stack than is left. */
static void overflow_in_libc(void)
{
    if (sigsetjmp(recovery, 1))
        return;
    for (;;)
        snprintf(__builtin_alloca(512), 512, "%f", 1.5);
}

static void be_stopped(void)
{
    pid_t parent = getpid();
    if (fork() == 0) {
        usleep(3000);
        kill(parent, SIGSTOP);
        usleep(3000);
        _exit(kill(parent, SIGCONT));
    }
    stay_in_libc();
    wait(NULL);
}

int main(void)
{
    struct sigaction action = {.sa_handler = leave, .sa_flags = SA_ONSTACK};
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGVTALRM, &action, NULL);
    memset(text, 'a', sizeof(text) - 1);
    stay_in_libc();
    qsort(text, 20, 1, compare);
    show_own_protection();
    be_interrupted();
    be_stopped();
    overflow_in_libc();

    sigaddset(&action.sa_mask, SIGSEGV);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    qsort(text, 5, 1, compare);
    sigaction(SIGSEGV, NULL, &action);
    printf("%d\n", action.sa_handler == leave);
    return 0;
}
