/* A hash map from 64-bit keys to ids. A zeroed map is empty, and AUTO_FREE works on one. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct map_slot {
    uint64_t key;
    uint32_t value_plus_one; /* 0 marks a free slot */
};

struct map {
    struct map_slot *slots;
    uint32_t count, capacity;
};

/* The value of `key`, or NO_ID. */
uint32_t map_get(const struct map *map, uint64_t key);

/* Adds or replaces. `value` must not be NO_ID. */
MUST_CHECK struct error *map_put(struct map *map, uint64_t key, uint32_t value);

void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);
