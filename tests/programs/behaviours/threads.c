/* Threads, one of them started by another, each with its own path. */
#include "../work.h"

static void *inner(void *unused)
{
    other_work(9);
    pthread_exit(unused);
}

static void *outer(void *unused)
{
    work(5);
    pthread_join(start_thread(inner, NULL), NULL);
    return unused;
}

static void *plain(void *rounds)
{
    work((size_t)rounds);
    return NULL;
}

int main(void)
{
    pthread_t first = start_thread(plain, (void *)30), second = start_thread(plain, (void *)41);
    pthread_join(start_thread(outer, NULL), NULL);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}
