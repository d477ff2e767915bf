/* Prints its id, and then for each line of input how often it has had SIGTERM. */
#include "../work.h"

static volatile int terms;

HANDLER(handler)
{
    terms++;
}

int main(int count, UNUSED char **arguments)
{
    handle(SIGTERM, handler, SA_RESTART);
    REQUIRE(count == 1 || !setpgid(0, 0));
    dprintf(1, "%d\n", getpid());
    while (getchar() != EOF)
        dprintf(1, "%d\n", terms);
}
