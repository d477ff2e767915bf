/* What the subcommands share: registration, options and messages. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/observer.h"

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
    const char *help;    /* "Usage:", what it does, "Options:" and "Example:" */
    int failure_status;  /* for errors; EXIT_TROUBLE if 0 */
    /* argv[0] is the subcommand. `status` starts as 0. The caller prints the error. */
    struct error *(*run)(int argc, char **argv, int *status);
};

/* Registers a subcommand: COMMAND(.name = "x", ...). The linker collects them. */
#define COMMAND(...)                                                                               \
    static const struct command this_command = {__VA_ARGS__};                                      \
    __attribute__((                                                                                \
        used, section("ucov_commands"))) static const struct command *const registered_command =   \
        &this_command

/*
 * getopt_long() that answers -h and --help and refuses a bad option, both by exiting. Returns -1
 * after the last option. A leading + in `letters` stops at the first operand.
 */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* An error that points to the subcommand's --help. */
ERROR_RESULT struct error *cli_usage_error(const char *format, ...) PRINTF_LIKE(1);

/* The index of `value` in `choices`, which ends with NULL. */
MUST_CHECK struct error *cli_parse_choice(const char *option, const char *value,
                                          const char *const *choices, int *index);

MUST_CHECK struct error *cli_parse_number(const char *option, const char *value, double least,
                                          double most, double *number);

/* Takes decimal digits only. */
MUST_CHECK struct error *cli_parse_whole(const char *option, const char *value, uint32_t least,
                                         uint32_t most, uint32_t *number);

/* One escaped line on standard error, after "ucov: ". */
void cli_message(const char *format, ...) PRINTF_LIKE(1);

/* Prints notices, and progress if standard error is a terminal. */
extern const struct observer cli_observer;

bool cli_wants_colour(FILE *stream);

/* For main(): the subcommand whose options are read. */
extern const struct command *cli_command;
int cli_fail(struct error *error);
