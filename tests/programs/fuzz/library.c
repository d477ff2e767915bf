/* A library with two ways through it. */
#include <unistd.h>

int in_library(int value)
{
    return value == 'x' ? getpid() : getppid() + 1;
}
