/* Finding the name that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Set `typed` and zero the rest. */
struct suggestion {
    const char *typed;
    const char *nearest; /* NULL while no name was near enough */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);
