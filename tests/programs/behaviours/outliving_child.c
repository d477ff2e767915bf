/* A daemon: it leaves the session and works only once the command has exited. */
#include "../work.h"

int main(void)
{
    int ends[2];
    char nothing;
    REQUIRE(!pipe(ends));
    if (fork())
        return work(4);
    close(ends[1]);
    setsid();
    REQUIRE(read(ends[0], &nothing, 1) == 0);
    usleep(50000); /* not to synchronise, but to give a tracer that does not wait time to leave */
    printf("%u\n", other_work(12));
    return 9;
}
