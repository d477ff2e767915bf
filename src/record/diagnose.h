/* Finds out by trying what this machine allows. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct ability {
    const char *name;
    const char *use;    /* what depends on it */
    const char *remedy; /* how to get it */
    bool is_engine;     /* it is enough to record a command */
    /* Gives the reason if the ability is missing. Touches only processes that it starts. */
    struct error *(*try)(void);
};

extern const struct ability abilities[];
extern const size_t ability_count;
