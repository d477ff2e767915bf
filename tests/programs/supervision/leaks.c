/* For LeakSanitizer: has a second thread, and with an argument loses some memory. */
#include "../work.h"

static void *volatile kept;

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *lose(void *unused)
{
    kept = malloc(77);
    kept = NULL;
    return unused;
}

int main(int count, UNUSED char **arguments)
{
    start_thread(idle, NULL);
    if (count > 1)
        pthread_join(start_thread(lose, NULL), NULL);
    return !work(9);
}
