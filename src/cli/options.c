/* Hands a table of options to getopt_long(), and stores their values. */
#include "cli/options.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/help.h"
#include "cli/suggest.h"

enum {
    OPTIONS_MAX = 32,
    FIRST_WITHOUT_LETTER = 256, /* getopt_long() gives this plus the option's index */
};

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
static struct error *explain_long_option(const char *word, const struct cli_option *options)
{
    AUTO_FREE char *name = strndup(word + 2, strcspn(word + 2, "="));
    if (!name)
        return error_no_memory();
    struct suggestion guess = {.typed = name};
    for (const struct cli_option *option = options; option->name; option++)
        suggestion_offer(&guess, option->name);
    suggestion_offer(&guess, "help");
    if (!guess.nearest)
        return cli_usage_error("unknown option --%s", name);
    if (!guess.distance)
        return cli_usage_error("--%s takes no value", name);
    return error_new(ERROR_INVALID, "unknown option --%s. Did you mean --%s?", name, guess.nearest);
}

/* `first` is where getopt_long() started, and `result` what it returned. */
static struct error *explain_refusal(char **argv, int first, int result,
                                     const struct cli_option *options)
{
    /* In the middle of a group of letters, getopt has not moved past their word. */
    bool is_long = optind > first && strncmp(argv[optind - 1], "--", 2) == 0;
    const char letter[] = {'-', (char)optopt, 0};
    const char *word = is_long ? argv[optind - 1] : letter;
    if (strcmp(word, "-h") == 0 || strcmp(word, "--help") == 0) {
        help_print(cli_command, options);
        exit(fflush(stdout) ? cli_fail(error_errno("cannot write standard output")) : 0);
    }
    return result == ':' ? cli_usage_error("%s needs a value", word)
           : is_long     ? explain_long_option(word, options)
                         : cli_usage_error("unknown option %s", word);
}

static struct error *parse_choice(const char *option, const char *value, const char *const *choices,
                                  unsigned *index)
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

static struct error *parse_number(const char *option, const char *value, double least, double most,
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

static struct error *store_value(const struct cli_option *option, const char *value)
{
    char name[64];
    snprintf(name, sizeof(name), "--%s", option->name);
    if (option->is_given)
        *option->is_given = true;
    if (option->text)
        *option->text = value;
    if (option->list)
        return ARRAY_PUSH(*option->list, value);
    if (option->choice.index)
        return parse_choice(name, value, option->choice.names, option->choice.index);
    if (option->number.result)
        return parse_number(name, value, option->number.least, option->number.most,
                            option->number.result);
    if (option->whole.result)
        return cli_parse_whole(name, value, option->whole.least, option->whole.most,
                               option->whole.result);
    return option->call.function ? option->call.function(option->call.context, value) : NULL;
}

struct error *cli_take_option(int argc, char **argv, enum option_order order,
                              const struct cli_option *options, const char **name)
{
    struct option longs[OPTIONS_MAX + 1] = {0};
    char letters[2 * OPTIONS_MAX + 3];
    /* The colon makes getopt quiet, and tell a missing value from an unknown option. */
    char *end = stpcpy(letters, order == OPTIONS_FIRST ? "+:" : ":");
    for (int index = 0; options[index].name; index++) {
        const struct cli_option *option = &options[index];
        assert(index < OPTIONS_MAX);
        longs[index] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                            option->letter ?: FIRST_WITHOUT_LETTER + index};
        if (option->letter)
            end += sprintf(end, "%c%s", option->letter, option->value ? ":" : "");
    }
    int first = optind, result = getopt_long(argc, argv, letters, longs, NULL);
    *name = NULL;
    for (int index = 0; options[index].name; index++) {
        if (longs[index].val == result) {
            *name = options[index].name;
            return store_value(&options[index], optarg);
        }
    }
    return result == -1 ? NULL : explain_refusal(argv, first, result, options);
}

struct error *cli_take_options(int argc, char **argv, enum option_order order,
                               const struct cli_option *options)
{
    for (const char *name = ""; name;)
        TRY(cli_take_option(argc, argv, order, options, &name));
    return NULL;
}

struct error *cli_end_list(word_array *list, char *const **words)
{
    TRY(ARRAY_PUSH(*list, NULL));
    *words = (char *const *)list->items;
    return NULL;
}
