/* Finds the subcommand and runs it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parallel.h"
#include "cli/cli.h"
#include "cli/suggest.h"

extern const struct command *const __start_ucov_commands[] __attribute__((weak));
extern const struct command *const __stop_ucov_commands[] __attribute__((weak));

static void list_commands(FILE *out)
{
    fputs("Usage: ucov COMMAND [OPTION]...\n"
          "Tells which basic blocks of an unmodified ELF program ran.\n\nCommands:\n",
          out);
    for (const struct command *const *at = __start_ucov_commands; at < __stop_ucov_commands; at++)
        fprintf(out, "  %-11s %s\n", (*at)->name, (*at)->summary);
    fputs("\nExample:\n  ucov record -- gzip -9 -c some-file >/dev/null\n  ucov report\n\n"
          "'ucov COMMAND --help' describes one command, and 'ucov --version' gives the release.\n",
          out);
}

static struct error *find_command(const char *typed)
{
    struct suggestion guess = {.typed = typed};
    for (const struct command *const *at = __start_ucov_commands; at < __stop_ucov_commands; at++) {
        if (strcmp(typed, (*at)->name) == 0) {
            cli_command = *at;
            return NULL;
        }
        suggestion_offer(&guess, (*at)->name);
    }
    suggestion_offer(&guess, "--help");
    suggestion_offer(&guess, "--version");
    if (guess.nearest && guess.distance)
        return error_new(ERROR_INVALID, "no command '%s'. Did you mean '%s'?", typed,
                         guess.nearest);
    return error_new(ERROR_INVALID, "no command '%s'. See 'ucov --help'", typed);
}

static bool is_help(const char *word)
{
    return !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
}

static struct error *dispatch(int argc, char **argv, int *status)
{
    bool wants_help = is_help(argv[0]);
    if (!strcmp(argv[0], "--version")) {
        puts("ucov " UCOV_VERSION);
    } else if (wants_help && (argc == 1 || is_help(argv[1]))) {
        list_commands(stdout);
    } else if (wants_help) {
        TRY(find_command(argv[1]));
        TRY(cli_command->run(2, (char *[]){argv[1], (char[]){"--help"}, NULL}, status));
    } else {
        TRY(find_command(argv[0]));
        parallel_check_setting(&cli_observer);
        TRY(cli_command->run(argc, argv, status));
    }
    return fflush(stdout) || ferror(stdout) ? error_errno("cannot write standard output") : NULL;
}

/*
 * A file of ours must not take the number of a closed stream, or messages would go into it. The
 * stand-ins refuse reads and writes, and a target finds the streams closed.
 */
static void reserve_closed_streams(void)
{
    int descriptor;
    while ((descriptor = open("/", O_PATH | O_CLOEXEC)) >= 0 && descriptor <= STDERR_FILENO)
        continue;
    if (descriptor >= 0)
        close(descriptor);
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    /* A whole message in one write does not interleave with the target's. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (argc < 2) {
        list_commands(stderr);
        return EXIT_TROUBLE;
    }
    int status = 0;
    struct error *error = dispatch(argc - 1, argv + 1, &status);
    if (!error)
        return status;
    /* A target that could not be run has a status of its own, as in env(1). */
    int failure_status = cli_fail(error);
    return status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND ? status : failure_status;
}
