/* Spawns itself with an empty environment, and a program that does not exist. */
#include <spawn.h>

#include "../work.h"

int main(int count, char **arguments)
{
    if (count > 1)
        return other_work(6);
    pid_t child;
    char *command[] = {arguments[0], arguments[0], NULL};
    REQUIRE(!posix_spawn(&child, arguments[0], NULL, NULL, command, command + 2));
    printf("%d\n", wait_status(child));
    REQUIRE(posix_spawn(&child, "./missing", NULL, NULL, command, environ) == ENOENT);
    work(3);
}
