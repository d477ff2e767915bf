/* Children that run in the parent's memory until they exit or exec. */
#include "../work.h"

int main(int count, char **arguments)
{
    if (count > 1)
        return other_work(6);
    // NOLINTBEGIN(clang-analyzer-unix.Vfork)
    pid_t child = vfork();
    if (!child)
        _exit(work(5));
    printf("%d\n", wait_status(child));
    child = vfork();
    if (!child) {
        execl(arguments[0], arguments[0], "child", NULL);
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-unix.Vfork)
    printf("%d %u\n", wait_status(child), work(7));
}
