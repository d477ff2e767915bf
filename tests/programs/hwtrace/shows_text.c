/* Prints the start of the file "text", by the same path whatever that holds. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "bare.h"

int main(void)
{
    char text[16];
    long file = system_call(SYS_open, (long)"text", O_RDONLY, 0);
    system_call(SYS_write, 1, (long)text, system_call(SYS_read, file, (long)text, sizeof(text)));
    return 0;
}
