/* Does one of the things that a pass cannot, as its input says. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void *idle(void *unused)
{
    return unused;
}

int main(void)
{
    pthread_t thread;
    int wish = getchar();
    if (wish == 't')
        return pthread_create(&thread, NULL, idle, NULL);
    if (wish == 'p')
        return fork() < 0;
    signal(SIGBUS, _exit);
    return raise(SIGBUS);
}
