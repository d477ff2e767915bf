/* Reading options. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/cli.h"
#include "cli/suggest.h"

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

/* `word` is a long option that getopt refused, perhaps with a value. */
static struct error *explain_long_option(const char *word, const struct option *options)
{
    AUTO_FREE char *name = strndup(word + 2, strcspn(word + 2, "="));
    if (!name)
        return error_no_memory();
    struct suggestion guess = {.typed = name};
    for (const struct option *option = options; option->name; option++)
        suggestion_offer(&guess, option->name);
    suggestion_offer(&guess, "help");
    if (!guess.nearest)
        return cli_usage_error("unknown option --%s", name);
    if (!guess.distance)
        return cli_usage_error("--%s takes no value", name);
    return error_new(ERROR_INVALID, "unknown option --%s. Did you mean --%s?", name, guess.nearest);
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* The colon makes getopt quiet, and tell a missing value from an unknown option. */
    char quiet_letters[64];
    bool stops_early = letters[0] == '+';
    snprintf(quiet_letters, sizeof(quiet_letters), "%s:%s", stops_early ? "+" : "",
             letters + stops_early);
    int first = optind;
    int option = getopt_long(argc, argv, quiet_letters, options, NULL);
    if (option != '?' && option != ':')
        return option;

    /* In the middle of a group of letters, getopt has not moved past their word. */
    bool is_long = optind > first && strncmp(argv[optind - 1], "--", 2) == 0;
    const char letter[] = {'-', (char)optopt, 0};
    const char *word = is_long ? argv[optind - 1] : letter;
    if (strcmp(word, "-h") == 0 || strcmp(word, "--help") == 0) {
        fputs(cli_command->help, stdout);
        exit(fflush(stdout) ? cli_fail(error_errno("cannot write standard output")) : 0);
    }
    exit(cli_fail(option == ':' ? cli_usage_error("%s needs a value", word)
                  : is_long     ? explain_long_option(word, options)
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
    return cli_usage_error("%s takes a number from %.10g to %.10g, not '%s'", option, least, most,
                           value);
}

struct error *cli_parse_whole(const char *option, const char *value, uint32_t least, uint32_t most,
                              uint32_t *number)
{
    unsigned long parsed = strtoul(value, NULL, 10);
    *number = (uint32_t)parsed;
    if (*value && !value[strspn(value, "0123456789")] && parsed >= least && parsed <= most)
        return NULL;
    return cli_usage_error("%s takes a whole number from %" PRIu32 " to %" PRIu32 ", not '%s'",
                           option, least, most, value);
}
