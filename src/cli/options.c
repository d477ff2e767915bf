/* Reading options. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/cli.h"

const struct command *cli_command;

struct error *cli_usage_error(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return error_new(ERROR_INVALID, "%s. See 'ucov %s --help'", text, cli_command->name);
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* The colon makes getopt quiet, and tell a missing value from an unknown option. */
    char quiet_letters[64];
    bool stops_early = letters[0] == '+';
    snprintf(quiet_letters, sizeof(quiet_letters), "%s:%s", stops_early ? "+" : "",
             letters + stops_early);
    int option = getopt_long(argc, argv, quiet_letters, options, NULL);
    if (option != '?' && option != ':')
        return option;

    const char *word = argv[optind - 1];
    char letter[] = {'-', (char)optopt, 0};
    if (optopt && strncmp(word, "--", 2) != 0)
        word = letter;
    if (strcmp(word, "-h") == 0 || strcmp(word, "--help") == 0) {
        fputs(cli_command->help, stdout);
        exit(0);
    }
    exit(cli_fail(option == ':' ? cli_usage_error("%s needs a value", word)
                                : cli_usage_error("unknown option %s", word)));
}

struct error *cli_parse_choice(const char *option, const char *value, const char *const *choices,
                               int *index)
{
    char list[256] = "";
    for (*index = 0; choices[*index]; (*index)++) {
        if (strcmp(value, choices[*index]) == 0)
            return NULL;
        size_t used = strlen(list);
        snprintf(list + used, sizeof(list) - used, "%s%s", used ? ", " : "", choices[*index]);
    }
    return cli_usage_error("%s takes one of %s, not '%s'", option, list, value);
}

struct error *cli_parse_number(const char *option, const char *value, double least, double most,
                               double *number)
{
    char *end;
    *number = strtod(value, &end);
    if (end != value && !*end && *number >= least && *number <= most)
        return NULL;
    return cli_usage_error("%s takes a number from %g to %g, not '%s'", option, least, most, value);
}
