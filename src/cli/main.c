/* Finds the subcommand and runs it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/cli.h"

extern const struct command *const __start_ucov_commands[] __attribute__((weak));
extern const struct command *const __stop_ucov_commands[] __attribute__((weak));

enum {
    TYPO_MAX_DISTANCE = 2,
};

static void list_commands(FILE *out)
{
    fputs("Usage: ucov COMMAND [OPTION]...\n"
          "Tells which basic blocks of an unmodified ELF program ran.\n\nCommands:\n",
          out);
    for (const struct command *const *at = __start_ucov_commands; at < __stop_ucov_commands; at++)
        fprintf(out, "  %-11s %s\n", (*at)->name, (*at)->summary);
    fputs("\nExample:\n  ucov record -- gzip -9 -c some-file >/dev/null\n  ucov report\n\n"
          "'ucov COMMAND --help' describes one command.\n",
          out);
}

/* Counts letters added, dropped, replaced or swapped, and gives up beyond `budget`. */
static size_t edit_distance(const char *typed, const char *name, size_t budget)
{
    for (; *typed && *typed == *name; name++)
        typed++;
    if (!*typed || !*name)
        return strlen(typed) + strlen(name);
    if (budget == 0)
        return 1;
    size_t swapped = typed[0] == name[1] && typed[1] == name[0] ? 2 : 1;
    size_t replaced = edit_distance(typed + swapped, name + swapped, budget - 1);
    size_t added = edit_distance(typed + 1, name, budget - 1);
    size_t dropped = edit_distance(typed, name + 1, budget - 1);
    return 1 + MIN(replaced, MIN(added, dropped));
}

static struct error *find_command(const char *typed)
{
    const char *nearest = NULL;
    size_t least = TYPO_MAX_DISTANCE + 1;
    for (const struct command *const *at = __start_ucov_commands; at < __stop_ucov_commands; at++) {
        size_t distance = edit_distance(typed, (*at)->name, TYPO_MAX_DISTANCE);
        if (distance == 0) {
            cli_command = *at;
            return NULL;
        }
        if (distance < least) {
            least = distance;
            nearest = (*at)->name;
        }
    }
    if (nearest)
        return error_new(ERROR_INVALID, "no command '%s'. Did you mean '%s'?", typed, nearest);
    return error_new(ERROR_INVALID, "no command '%s'. See 'ucov --help'", typed);
}

static struct error *dispatch(int argc, char **argv, int *status)
{
    bool wants_help =
        !strcmp(argv[0], "help") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h");
    if (!strcmp(argv[0], "--version")) {
        puts("ucov " UCOV_VERSION);
    } else if (wants_help && argc == 1) {
        list_commands(stdout);
    } else if (wants_help) {
        TRY(find_command(argv[1]));
        fputs(cli_command->help, stdout);
    } else {
        TRY(find_command(argv[0]));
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
