/* Threads add to one number by exclusive loads and stores. A probe between them would never end. */
#include "../work.h"

enum {
    THREADS = 3,
    ROUNDS = 200,
};

void add_one(long *number);
ASSEMBLE(add_one, "1: ldaxr x1, [x0]; tbnz x1, 63, 3f\n"
                  "   add x1, x1, 1; tbz x1, 0, 2f\n"
                  "   nop\n"
                  "2: stlxr w2, x1, [x0]; cbnz w2, 1b\n"
                  "3: ret");

static long total;

static void *add(void *unused)
{
    for (int round = 0; round < ROUNDS; round++)
        add_one(&total);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        threads[index] = start_thread(add, NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    printf("%ld\n", total);
}
