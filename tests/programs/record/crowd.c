/* Many threads that are alive at once, each with its own counts; prints their sums. */
#include "counted.h"

enum {
    THREADS = 500
};

static long counts[THREADS][COUNTED_BLOCKS];
static pthread_barrier_t everyone;

static void *member(void *number)
{
    pthread_barrier_wait(&everyone);
    count_rounds(counts[(size_t)number], 1 + (size_t)number % 7);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    long sums[COUNTED_BLOCKS] = {0};
    pthread_barrier_init(&everyone, NULL, THREADS);
    for (size_t index = 0; index < THREADS; index++)
        threads[index] = start_thread(member, (void *)index);
    for (size_t index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
        for (int block = 0; block < COUNTED_BLOCKS; block++)
            sums[block] += counts[index][block];
    }
    print_counts(sums);
}
