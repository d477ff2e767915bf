/* What the subcommands share: registration, options and messages. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/observer.h"
#include "cli/options.h"
#include "store/recording.h"

#define DEFAULT_RECORDING "ucov.data"

enum {
    EXIT_DIFFERENT = 1,
    EXIT_TROUBLE = 2,
    EXIT_RECORD_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct command {
    const char *name;
    const char *summary; /* one line, for the list of commands */
    /* The help. `usage` also says what it does; `notes`, which may be NULL, follow the options. */
    const char *usage, *notes, *example;
    int failure_status; /* for errors; EXIT_TROUBLE if 0 */
    /* argv[0] is the subcommand. `status` starts as 0. The caller prints the error. */
    struct error *(*run)(int argc, char **argv, int *status);
};

/* Registers a subcommand: COMMAND(.name = "x", ...). The linker collects them. */
#define COMMAND(...)                                                                               \
    static const struct command this_command = {__VA_ARGS__};                                      \
    __attribute__((                                                                                \
        used, section("ucov_commands"))) static const struct command *const registered_command =   \
        &this_command

/* An error that points to the subcommand's --help. */
ERROR_RESULT struct error *cli_usage_error(const char *format, ...) PRINTF_LIKE(1);

/* One escaped line on standard error, after "ucov: ". */
void cli_message(const char *format, ...) PRINTF_LIKE(1);

/* Tells of each gap of a recording. */
void cli_show_gaps(const struct recording *recording);

/* Prints notices, and progress if standard error is a terminal. */
extern const struct observer cli_observer;

bool cli_wants_colour(FILE *stream);

/* For main(): the subcommand whose options are read. */
extern const struct command *cli_command;
int cli_fail(struct error *error);
