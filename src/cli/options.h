/*
 * A subcommand's options as one table, from which both their parsing and their help follow:
 *
 *     const struct cli_option options[] = {
 *         {"output", "FILE", "where to save it", .letter = 'o', .text = &request->output},
 *         {"json", NULL, "write JSON", .is_given = &request->is_json},
 *         {0},
 *     };
 *     TRY(cli_take_options(argc, argv, OPTIONS_ANYWHERE, options));
 */
#pragma once

#include <getopt.h>

#include "base/array.h"

struct cli_option {
    const char *name;  /* without its dashes */
    const char *value; /* what the help calls it; NULL if the option takes none */
    const char *help;  /* one paragraph, which is wrapped */
    char letter;       /* or 0 */
    bool *is_given;    /* set unless NULL */

    /* At most one of the rest says where the value goes. */
    const char **text;
    word_array *list;
    struct {
        unsigned *index;          /* may point to an enum */
        const char *const *names; /* ends with NULL */
    } choice;
    struct {
        double *result, least, most;
    } number;
    struct {
        uint32_t *result, least, most;
    } whole;
    struct {
        struct error *(*function)(void *context, const char *value);
        void *context;
    } call;
};

enum option_order {
    OPTIONS_ANYWHERE, /* before "--". The operands are moved to the end */
    OPTIONS_FIRST,    /* the first operand ends them */
};

/*
 * Takes all options, and leaves `optind` at the first operand. For -h and --help it prints the help
 * and exits.
 */
MUST_CHECK struct error *cli_take_options(int argc, char **argv, enum option_order order,
                                          const struct cli_option *options);

/* Takes only the next one, and gives its name, or NULL after the last. */
MUST_CHECK struct error *cli_take_option(int argc, char **argv, enum option_order order,
                                         const struct cli_option *options, const char **name);

/* Takes decimal digits only. `option` is for the message. */
MUST_CHECK struct error *cli_parse_whole(const char *option, const char *value, uint32_t least,
                                         uint32_t most, uint32_t *number);

/* Appends a NULL, and gives the list in the form of argv. */
MUST_CHECK struct error *cli_end_list(word_array *list, char *const **words);
