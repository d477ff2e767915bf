/* Reads lines of the form NAME=VALUE, and prints what it understood. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void set_size(const char *value)
{
    char *unit;
    long size = strtol(value, &unit, 10);
    if (*unit == 'k')
        size *= 1024;
    printf("size %ld\n", size);
}

static void set_colour(const char *value)
{
    if (strcmp(value, "on") == 0)
        puts("colour");
    else
        puts("no colour");
}

static void set(const char *name, const char *value)
{
    if (strcmp(name, "size") == 0)
        set_size(value);
    else if (strcmp(name, "colour") == 0)
        set_colour(value);
    else
        printf("unknown setting %s\n", name);
}

int main(void)
{
    char name[32], value[32];
    while (scanf(" %31[^=]=%31s", name, value) == 2)
        set(name, value);
    return 0;
}
