/* One thread exits the process while the leader waits inside a loop. */
#include "../work.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *leave(void *unused)
{
    pthread_mutex_lock(&lock);
    if (other_work(5))
        exit(4);
    return unused;
}

int main(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    start_thread(leave, NULL);
    for (volatile int round = 0; round < 9; round++)
        if (work(round) > 8)
            pthread_cond_wait(&never, &lock);
}
