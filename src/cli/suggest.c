/* The distance between a typed word and a name. */
#include "cli/suggest.h"

#include <string.h>
#include <sys/param.h>

enum {
    TYPO_MAX_DISTANCE = 2,
};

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

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t distance = edit_distance(suggestion->typed, name, TYPO_MAX_DISTANCE);
    /* The start of a name is a worse guess than any typo, but better than none. */
    if (distance > TYPO_MAX_DISTANCE) {
        size_t length = strlen(suggestion->typed);
        if (!length || strncmp(suggestion->typed, name, length) != 0)
            return;
        distance = TYPO_MAX_DISTANCE + 1;
    }
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}
