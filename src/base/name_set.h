/* Distinct strings, numbered in the order in which they came. A zeroed set is empty. */
#pragma once

#include "base/map.h"

struct name_set {
    string_array names;
    struct map id_of_hash;
};

/* Gives the id of `name`, which is the old count if it is new. */
MUST_CHECK struct error *name_set_add(struct name_set *set, const char *name, uint32_t *id);

/* The id of `name`, or NO_ID. */
uint32_t name_set_find(const struct name_set *set, const char *name);

void name_set_free(struct name_set *set);
