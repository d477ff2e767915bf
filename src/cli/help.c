/* Lays the options out in two columns. packaging/ makes the manual and the completion of them. */
#include "cli/help.h"

#include <string.h>

enum {
    TEXT_COLUMN = 29,
    LINE_WIDTH = 92,
};

static void print_option(const struct cli_option *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s", option->name);
    if (option->value)
        column += printf(" %s", option->value);
    /* Two spaces end the option, and each word brings one of them. */
    column += printf("%*s", column < TEXT_COLUMN - 1 ? TEXT_COLUMN - 1 - column : 1, "");
    for (const char *word = option->help; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (column + 1 + length > LINE_WIDTH)
            column = printf("\n%*s", TEXT_COLUMN - 1, "") - 1;
        column += printf(" %.*s", length, word);
        word += length;
    }
    putchar('\n');
}

void help_print(const struct command *command, const struct cli_option *options)
{
    printf("%s\nOptions:\n", command->usage);
    for (const struct cli_option *option = options; option->name; option++)
        print_option(option);
    if (command->notes)
        printf("\n%s", command->notes);
    printf("\nExample:\n%s", command->example);
}
