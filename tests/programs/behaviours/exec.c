/* An exec that fails, then one that never returns to the block after its system call. */
#include "../work.h"

int main(int count, char **arguments)
{
    if (count > 1)
        return other_work(6);
    char *command[] = {arguments[0], arguments[0], NULL};
    const char *paths[] = {"./missing", "/proc/self/exe", "./never"};
    for (volatile int index = 0; index < 3; index++)
        work(-own_syscall(SYS_execve, (long)paths[index], (long)command, (long)environ));
}
