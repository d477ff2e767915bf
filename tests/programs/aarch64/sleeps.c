/* Has BTI guard its code, and sleeps in the call that its argument names until SIGUSR1 ends that.
 */
#include <linux/futex.h>
#include <poll.h>
#include <time.h>

#include "../work.h"

extern char __executable_start[], etext[];

HANDLER(handler)
{
}

static long sleep_in(const char *call)
{
    struct timespec time = {.tv_sec = 100000};
    int word = 0;
    if (!strcmp(call, "nanosleep"))
        return nanosleep(&time, NULL);
    if (!strcmp(call, "futex"))
        return syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &time);
    return !strcmp(call, "poll") ? poll(NULL, 0, -1) : read(STDIN_FILENO, &word, 1);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    REQUIRE(!mprotect(__executable_start, (size_t)(etext - __executable_start),
                      PROT_READ | PROT_EXEC | PROT_BTI));
    handle(SIGUSR1, handler, 0);
    dprintf(1, "%d\n", getpid());
    REQUIRE(sleep_in(arguments[1]) == -1 && errno == EINTR);
    _exit(0); /* The C library's _fini may lack a landing pad. */
}
