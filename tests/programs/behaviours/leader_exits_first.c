/* The leader exits, and a thread goes on to new code and to a fork. */
#include "../work.h"

static pthread_t leader;

static void *survive(void *unused)
{
    pthread_join(leader, NULL);
    printf("%u\n", other_work(10));
    pid_t child = fork();
    if (!child)
        _exit(work(7));
    if (wait_status(child))
        exit(6);
    return unused;
}

int main(void)
{
    leader = pthread_self();
    start_thread(survive, NULL);
    work(2);
    own_syscall(SYS_exit, 0, 0, 0);
    return work(30);
}
