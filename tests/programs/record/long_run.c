/* long_run threads|forks: seconds of branchy computation, shared among threads or processes. */
#include "../work.h"

enum {
    THREADS = 8,
    CHILDREN = 400,
    ROUNDS = 2000000000
};

static void *compute(void *rounds)
{
    work((size_t)rounds);
    other_work((size_t)rounds);
    return NULL;
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    if (!strcmp(arguments[1], "threads")) {
        pthread_t threads[THREADS];
        for (int index = 0; index < THREADS; index++)
            threads[index] = start_thread(compute, (void *)(ROUNDS / THREADS * 2));
        for (int index = 0; index < THREADS; index++)
            pthread_join(threads[index], NULL);
        return 0;
    }
    /* Only the children compute, so each would trap anew unless the parent is disarmed too. */
    for (int index = 0; index < CHILDREN; index++) {
        pid_t child = fork();
        if (!child)
            _exit(!!compute((void *)(ROUNDS / CHILDREN)));
        REQUIRE(!wait_status(child));
    }
}
