/*
 * Loads the library that its argument names while threads count. Each then calls into it. It prints
 * the counts of the loop.
 */
#include <dlfcn.h>

#include "counted.h"

enum {
    THREADS = 3
};

static volatile long counts[THREADS][COUNTED_BLOCKS];
static int (*volatile run)(int);

static void *count_until_loaded(void *own)
{
    while (!run)
        count_rounds(own, 1000);
    run(1);
    count_rounds(own, 1000);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        threads[index] = start_thread(count_until_loaded, (void *)counts[index]);
    REQUIRE(count > 1);
    void *library = dlopen(arguments[1], RTLD_NOW);
    REQUIRE(library);
    run = (int (*)(int))dlsym(library, "branches");
    long sums[COUNTED_BLOCKS] = {0};
    for (int index = 0; index < THREADS; index++) {
        REQUIRE(!pthread_join(threads[index], NULL));
        for (int block = 0; block < COUNTED_BLOCKS; block++)
            sums[block] += counts[index][block];
    }
    print_counts(sums);
}
