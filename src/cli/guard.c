/* The handler of fatal signals for commands that keep a temporary folder. */
#include "cli/guard.h"

#include <signal.h>

static const struct runner *volatile active_runner;

static void leave(int number)
{
    if (active_runner)
        runner_remove_folder(active_runner);
    raise(number);
}

/* A signal that is ignored stays so, because the command inherits that. */
void guard_runner(const struct runner *runner)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ};
    const struct sigaction action = {.sa_handler = leave, .sa_flags = SA_RESETHAND};
    active_runner = runner;
    for (unsigned index = 0; runner && index < LENGTH_OF(numbers); index++) {
        struct sigaction before;
        if (sigaction(numbers[index], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[index], &action, NULL);
    }
}
