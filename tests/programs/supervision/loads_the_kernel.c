/*
 * For the benchmarks. The first argument:
 *
 *     signals   computes for about two seconds, under 1,000 signals a second
 *     calls     makes a million system calls that each write a few bytes to a file
 *     server    has six idle workers, and forks for each line of input, which it then answers
 */
#include <fcntl.h>
#include <sys/time.h>

#include "../record/ballast.h"
#include "../work.h"

HANDLER(handler)
{
}

static void serve(void)
{
    int alive[2];
    REQUIRE(!pipe(alive));
    for (int worker = 0; worker < 6; worker++)
        if (!fork())
            _exit(close(alive[1]) || read(alive[0], &worker, 1));
    dprintf(1, "%d\n", getpid());
    while (getchar() != EOF) {
        pid_t child = fork();
        if (!child)
            _exit(!work(1000000));
        dprintf(1, "%d\n", wait_status(child));
    }
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    if (!strcmp(arguments[1], "signals")) {
        handle(SIGALRM, handler, SA_RESTART);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
        for (int round = 0; round < 2000; round++)
            work(1000000);
    } else if (!strcmp(arguments[1], "calls")) {
        for (int file = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600), call = 0; call < 1000000;
             call++)
            REQUIRE(write(file, "a line\n", 7) == 7);
    } else {
        serve();
    }
}
