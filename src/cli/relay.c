/* Signal handlers that write to a pipe. */
#include "cli/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "record/record.h"

static int writing_end = -1;
static volatile sig_atomic_t has_had_ctrl_c;

static void relay(int number, siginfo_t *origin, void *context)
{
    (void)context;
    struct control_message message = {number, origin->si_code == SI_KERNEL ? 0 : origin->si_pid};
    int saved = errno;
    has_had_ctrl_c |= number == SIGINT && !message.sender;
    while (write(writing_end, &message, sizeof(message)) < 0 && errno == EINTR)
        continue;
    errno = saved;
}

static void do_nothing(int number)
{
    (void)number;
}

/* A handler, unlike ignoring, does not pass to a command that we start. */
void survive_failed_writes(void)
{
    static const int numbers[] = {SIGPIPE, SIGXFSZ};
    for (size_t index = 0; index < LENGTH_OF(numbers); index++)
        if (signal(numbers[index], do_nothing) == SIG_IGN)
            signal(numbers[index], SIG_IGN);
}

struct error *relay_signals(bool has_command, int *control)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGTSTP, SIGCONT};
    survive_failed_writes();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno("cannot make a pipe for signals");
    *control = ends[0];
    writing_end = ends[1];
    for (size_t index = 0; index < LENGTH_OF(numbers); index++) {
        struct sigaction action;
        sigaction(numbers[index], NULL, &action);
        bool is_ignored = action.sa_handler == SIG_IGN;
        if (has_command ? is_ignored
                        : (is_ignored && numbers[index] == SIGHUP) || numbers[index] == SIGTSTP ||
                              numbers[index] == SIGCONT)
            continue;
        action = (struct sigaction){.sa_sigaction = relay, .sa_flags = SA_SIGINFO | SA_RESTART};
        sigaction(numbers[index], &action, NULL);
    }
    return NULL;
}

void relay_die_if_interrupted(void)
{
    if (has_had_ctrl_c && signal(SIGINT, SIG_DFL) != SIG_ERR)
        raise(SIGINT);
}
