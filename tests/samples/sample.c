/* What the sample recordings ran: a loop, a handler, a thread, and a child that crashes. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

static void handle(int number)
{
    sink += number;
}

static void *work(void *argument)
{
    for (int round = 0; round < 7; round++)
        if (round % 3)
            sink++;
    return argument;
}

int main(void)
{
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
        return 1;
    if (fork() == 0)
        __builtin_trap();
    wait(NULL);
    return 3;
}
