/* A thread crashes while the leader waits: the crash is the thread's. */
#include "../work.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *crash(void *nowhere)
{
    pthread_mutex_lock(&lock);
    *(volatile unsigned *)nowhere = other_work(5);
    work(3);
    return NULL;
}

int main(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    start_thread(crash, NULL);
    pthread_cond_wait(&never, &lock);
    work(2);
}
