/* Survives SIGINT, and answers each line from its terminal with how many it has had. */
#include "../work.h"

static volatile int interrupts;

HANDLER(handler)
{
    interrupts++;
    REQUIRE(write(STDOUT_FILENO, "0\n", 2) == 2);
}

int main(void)
{
    handle(SIGINT, handler, SA_RESTART);
    FILE *terminal = fopen("/dev/tty", "r");
    REQUIRE(terminal);
    char line[16];
    do {
        printf("%d\n", interrupts);
        fflush(stdout);
    } while (fgets(line, sizeof line, terminal));
    return 3;
}
