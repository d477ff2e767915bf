/* Kills a child that is somewhere in the loop, and prints the child's counts. */
#include "counted.h"

int main(void)
{
    volatile long *counts =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child)
        count_rounds(counts, -1);
    while (counts[0] < 200)
        usleep(1000);
    kill(child, SIGKILL);
    wait_status(child);
    print_counts(counts);
}
