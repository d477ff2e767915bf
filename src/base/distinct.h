/* Sorting an array into a set. */
#pragma once

#include "base/array.h"

/* Sorts `count` items and drops repeats. Returns how many are left. */
uint32_t sort_distinct(void *items, uint32_t count, size_t size,
                       int (*compare)(const void *, const void *));

#define ARRAY_SORT_DISTINCT(array, compare)                                                        \
    ((array).count = sort_distinct((array).items, (array).count, sizeof(*(array).items), compare))
