/* Finding the keys that exactly one thing has on each side. */
#pragma once

#include "match/match.h"

#define MANY_IDS (NO_ID - 1)

struct census_entry {
    uint64_t key;
    uint32_t ids[SIDES]; /* NO_ID, the one id that has the key, or MANY_IDS */
};

struct census {
    ARRAY(struct census_entry) entries; /* in order of arrival, so that results repeat */
    uint32_t *slots;                    /* an entry's index plus one */
    uint32_t mask;
};

/* Nothing else allocates. `most_keys` bounds every later census_reset(). */
MUST_CHECK struct error *census_create(struct census *census, uint64_t most_keys);
void census_free(struct census *census);

/* Empties it, in time proportional to `most_keys`: the number of keys that BEFORE may add. */
void census_reset(struct census *census, uint32_t most_keys);

/* All of BEFORE comes first: a key that only AFTER has is dropped. */
void census_add(struct census *census, enum side side, uint64_t key, uint32_t id);

/* The entry of `key`, or NULL. */
const struct census_entry *census_find(const struct census *census, uint64_t key);

static inline bool census_is_unique(const struct census_entry *entry)
{
    return entry->ids[BEFORE] < MANY_IDS && entry->ids[AFTER] < MANY_IDS;
}
