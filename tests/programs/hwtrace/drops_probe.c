/* Writes a function's first byte back from the file: that removes a breakpoint, or does nothing. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "bare.h"

extern const char __executable_start[];

SEPARATE static int victim(void)
{
    return 0;
}

static long transfer_byte(long call, const char *path, int flags, long position, char *byte)
{
    long file = system_call(SYS_open, (long)path, flags, 0);
    system_call(SYS_lseek, file, position, SEEK_SET);
    return system_call(call, file, (long)byte, 1);
}

int main(void)
{
    int (*volatile function)(void) = victim;
    long offset = (const char *)victim - __executable_start;
    char byte = 0;
    if (transfer_byte(SYS_read, "/proc/self/exe", O_RDONLY, offset, &byte) == 1)
        transfer_byte(SYS_write, "/proc/self/mem", O_RDWR, (long)victim, &byte);
    return function();
}
