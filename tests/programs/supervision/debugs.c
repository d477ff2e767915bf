/* Traces a child of its own, and prints all that it hears. The first argument says how. */
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "../work.h"

static volatile long mark = 5;

static int hear(pid_t pid, int *status)
{
    pid_t heard = waitpid(pid, status, __WALL);
    REQUIRE(heard > 0);
    printf("%#x\n", *status);
    return heard;
}

static void resume(int request, pid_t pid, long signal)
{
    REQUIRE(!ptrace(request, pid, NULL, signal));
}

static pid_t start_traced(void)
{
    pid_t child = fork();
    if (child)
        return child;
    REQUIRE(!ptrace(PTRACE_TRACEME, 0, NULL, NULL) && ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0);
    raise(SIGSTOP);
    other_work(9);
    raise(SIGUSR1);
    getppid();
    _exit((int)mark);
}

/* It changes the child's data, swallows its fatal signal, and steps it. */
static void trace_me(void)
{
    int status;
    pid_t child = start_traced();
    hear(child, &status);
    REQUIRE(ptrace(PTRACE_PEEKDATA, child, &mark, NULL) == 5 &&
            !ptrace(PTRACE_POKEDATA, child, &mark, 6L));
    for (int step = 0; step < 3; step++) {
        resume(PTRACE_SINGLESTEP, child, 0);
        hear(child, &status);
    }
    resume(PTRACE_CONT, child, 0);
    hear(child, &status);
    siginfo_t signal;
    REQUIRE(!ptrace(PTRACE_GETSIGINFO, child, NULL, &signal) && signal.si_pid == child);
    REQUIRE(!ptrace(PTRACE_SETOPTIONS, child, NULL,
                    (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXIT)));
    for (struct user_regs_struct registers; WIFSTOPPED(status); hear(child, &status)) {
#ifdef __aarch64__
        struct iovec part = {&registers, sizeof(registers)};
        REQUIRE(!ptrace(PTRACE_GETREGSET, child, (void *)1 /* NT_PRSTATUS */, &part));
#else
        REQUIRE(!ptrace(PTRACE_GETREGS, child, NULL, &registers));
#endif
        printf("call %lld\n", registers.X86_OR_ARM(orig_rax, regs[8]));
        resume(PTRACE_SYSCALL, child, 0);
    }
}

/* It attaches to a child that runs, and follows that child's child, which is none of its own. */
static void seize(void)
{
    int ends[2], status;
    REQUIRE(!pipe(ends));
    pid_t child = fork();
    if (!child) {
        REQUIRE(read(ends[0], &status, 1) == 1);
        signal(SIGCHLD, SIG_IGN);
        if (!fork())
            _exit(!!other_work(9));
        _exit(wait(NULL) + 3);
    }
    REQUIRE(!ptrace(PTRACE_SEIZE, child, NULL, (long)PTRACE_O_TRACEFORK));
    REQUIRE(ptrace(PTRACE_CONT, child, NULL, NULL) < 0 && errno == ESRCH);
    REQUIRE(!ptrace(PTRACE_INTERRUPT, child, NULL, NULL));
    hear(child, &status);
    REQUIRE(write(ends[1], "x", 1) == 1);
    resume(PTRACE_CONT, child, 0);
    hear(child, &status);
    unsigned long grandchild;
    REQUIRE(!ptrace(PTRACE_GETEVENTMSG, child, NULL, &grandchild));
    hear((pid_t)grandchild, &status);
    resume(PTRACE_DETACH, child, 0);
    resume(PTRACE_CONT, (pid_t)grandchild, 0);
    hear((pid_t)grandchild, &status);
    hear(child, &status);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    /* Far from its start, nothing but a hook tells of the first ptrace(). */
    for (int call = 0; call < 300; call++)
        getppid();
    if (!strcmp(arguments[1], "traceme"))
        trace_me();
    else
        seize();
    work(9);
}
