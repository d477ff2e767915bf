/* For each line, lends its memory to a child for a while, and then runs code that is new. */
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) static void afterwards(void)
{
    puts("1");
    fflush(stdout);
}

int main(void)
{
    puts("0");
    fflush(stdout);
    while (getchar() != EOF) {
        if (vfork() == 0) {
            usleep(300000); /* NOLINT(clang-analyzer-unix.Vfork): the child must linger */
            _exit(0);
        }
        afterwards();
    }
    return 0;
}
