/* Takes another path once the file "mark" exists, and leaves it behind. Echoes its input. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "bare.h"

int main(void)
{
    char input[16];
    if (system_call(SYS_open, (long)"mark", O_CREAT | O_EXCL, 0600) < 0)
        system_call(SYS_getpid, 0, 0, 0);
    long size = system_call(SYS_read, 0, (long)input, sizeof(input));
    if (size > 0)
        system_call(SYS_write, 1, (long)input, size);
    return 0;
}
