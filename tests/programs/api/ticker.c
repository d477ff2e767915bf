/* Calls tick() seven times and exits with 3, or with an argument goes on until it is killed. */
#include <unistd.h>

static void tick(void)
{
    usleep(1000);
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int round = 0; round < 7 || argc > 1; round++)
        tick();
    return 3;
}
