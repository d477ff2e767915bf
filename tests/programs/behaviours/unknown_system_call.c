/* A system call whose number is -1 leaves the registers as a return from a signal does. */
#include "../work.h"

int main(void)
{
    for (volatile int round = 0; round < 3; round++)
        REQUIRE(own_syscall(-1, 0, 0, 0) == -ENOSYS && work(5));
}
