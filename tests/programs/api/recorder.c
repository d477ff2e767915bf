/*
 * Usage: recorder auto|bpf|ptrace COMMAND... Records through the library into ucov.data, and ends
 * as the command did. Meanwhile a handler of SIGCHLD reaps whatever it can, as in many servers.
 */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "check.h"

static void reap(int signal)
{
    (void)signal;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

int main(int argc, const char **argv)
{
    CHECK(argc > 2);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap}, NULL);
    struct ucov_options options = {
        .struct_size = sizeof(options),
        .engine = !strcmp(argv[1], "bpf")      ? UCOV_ENGINE_BPF
                  : !strcmp(argv[1], "ptrace") ? UCOV_ENGINE_PTRACE
                  : !strcmp(argv[1], "detour") ? UCOV_ENGINE_DETOUR
                                               : UCOV_ENGINE_AUTO,
    };
    struct ucov_recording *recording;
    struct ucov_summary summary = {.struct_size = sizeof(summary)};
    must(ucov_record_command(argv + 2, &options, &recording));
    must(ucov_save(recording, "ucov.data"));
    CHECK(ucov_get_summary(recording, &summary));
    ucov_recording_free(recording);
    int status = summary.wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
