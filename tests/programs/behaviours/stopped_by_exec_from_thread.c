/* A thread other than the leader calls exec, which ends the leader where it waits. */
#include "../work.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *replace(void *program)
{
    pthread_mutex_lock(&lock);
    work(5);
    execl(program, program, "again", NULL);
    return NULL;
}

int main(int count, char **arguments)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    if (count > 1)
        return other_work(8);
    pthread_mutex_lock(&lock);
    start_thread(replace, arguments[0]);
    pthread_cond_wait(&never, &lock);
    work(2);
}
