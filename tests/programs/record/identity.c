/* Prints its real and effective user, and its group. */
#include "../work.h"

int main(void)
{
    printf("%u %u %u\n", getuid(), geteuid(), getgid());
}
