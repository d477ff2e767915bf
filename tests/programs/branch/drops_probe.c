/* Writes a function's first byte back from the file, which removes a breakpoint and nothing else.
 */
#include <fcntl.h>
#include <unistd.h>

extern const char __executable_start[];

__attribute__((noinline)) static int victim(void)
{
    return 0;
}

int main(void)
{
    int (*volatile function)(void) = victim;
    char byte;
    if (pread(open("/proc/self/exe", O_RDONLY), &byte, 1, (char *)victim - __executable_start) !=
            1 ||
        pwrite(open("/proc/self/mem", O_RDWR), &byte, 1, (off_t)victim) != 1)
        return 1;
    return function();
}
