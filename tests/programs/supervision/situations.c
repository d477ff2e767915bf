/*
 * What is hard for a tracer that uses ptrace. The first argument chooses:
 *
 *     calls          makes many system calls, and prints how often it was stopped or slept
 *     late_trap      uses SIGTRAP only after many system calls
 *     poll           prints its id, then waits for input in epoll_wait, with SIGTRAP in use
 *     ignored        waits in epoll_wait while a child's end sends it a signal that it ignores
 *     undumpable     forks after forbidding others to inspect it
 *     untraced       starts a child that asks not to be traced
 *     map LIBRARY    maps a file as code by itself, long after the start
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "../work.h"

static volatile int traps;

HANDLER(handler)
{
    traps++;
}

SEPARATE static void make_calls(int count)
{
    while (count--)
        getppid();
}

static void block_trap(int how)
{
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    sigprocmask(how, &trap, NULL);
}

static void check_blocked_trap(void)
{
    raise(SIGTRAP);
    other_work(9);
    REQUIRE(traps == 0);
    block_trap(SIG_UNBLOCK);
    REQUIRE(traps == 1);
}

static void wait_for(int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    REQUIRE(!epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event));
    REQUIRE(epoll_wait(poller, &event, 1, -1) == 1);
}

static void poll_input(void)
{
    handle(SIGTRAP, handler, 0);
    block_trap(SIG_BLOCK);
    char line[8];
    do {
        dprintf(1, "%d\n", getpid());
        wait_for(0);
    } while (read(0, line, sizeof line) > 0 && work(9));
    check_blocked_trap();
}

static void outwait_ignored_signal(void)
{
    int ends[2];
    REQUIRE(!pipe(ends));
    for (int child = 1; child <= 2; child++) {
        if (fork())
            continue;
        usleep(child * 100000);
        _exit(child == 2 && write(ends[1], "x", 1) != 1);
    }
    wait_for(ends[0]);
}

static void fork_undumpable(void)
{
    REQUIRE(!prctl(PR_SET_DUMPABLE, 0));
    pid_t child = fork();
    if (!child)
        _exit(!other_work(9));
    REQUIRE(!wait_status(child));
}

/* The loop makes the last call without running any new block. */
static void map_unseen(int file)
{
    enum {
        CALLS = 1000
    };
    static volatile long numbers[CALLS];
    numbers[CALLS - 1] = SYS_mmap - SYS_getppid;
    for (int call = 0; call < CALLS; call++)
        syscall(SYS_getppid + numbers[call], 0L, 8192L, PROT_READ | PROT_EXEC, MAP_PRIVATE, file,
                0L);
}

static int untraced_child(void *argument)
{
    return argument != NULL;
}

static void start_untraced_child(void)
{
    static _Alignas(16) char stack[1 << 16];
    int status;
    pid_t child = clone(untraced_child, stack + sizeof(stack), CLONE_UNTRACED | SIGCHLD, NULL);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    if (!strcmp(arguments[1], "calls")) {
        struct rusage usage;
        make_calls(50000);
        getrusage(RUSAGE_SELF, &usage);
        printf("%ld\n", usage.ru_nvcsw);
    } else if (!strcmp(arguments[1], "late_trap")) {
        make_calls(1000);
        handle(SIGTRAP, handler, 0);
        make_calls(1000);
        block_trap(SIG_BLOCK);
        check_blocked_trap();
    } else if (!strcmp(arguments[1], "poll")) {
        poll_input();
    } else if (!strcmp(arguments[1], "ignored")) {
        outwait_ignored_signal();
    } else if (!strcmp(arguments[1], "undumpable")) {
        fork_undumpable();
    } else if (!strcmp(arguments[1], "untraced")) {
        start_untraced_child();
    } else {
        map_unseen(open(arguments[2], O_RDONLY));
    }
}
