/* Finding the keys that exactly one thing has on each side. */
#pragma once

#include "compare/match.h"

#define MANY_IDS (NO_ID - 1)

struct tally_entry {
    uint64_t key;
    uint32_t ids[SIDES]; /* NO_ID, the one id that has the key, or MANY_IDS */
};

struct tally {
    ARRAY(struct tally_entry) entries; /* in order of arrival, so that results repeat */
    uint32_t *slots;                   /* an entry's index plus one */
    uint32_t mask;
};

/* Nothing else allocates. `most_keys` bounds every later tally_reset(). */
MUST_CHECK struct error *tally_create(struct tally *tally, uint64_t most_keys);
void tally_free(struct tally *tally);

/* Empties it, in time proportional to `most_keys`: the number of keys that BEFORE may add. */
void tally_reset(struct tally *tally, uint32_t most_keys);

/* All of BEFORE comes first: a key that only AFTER has is dropped. */
void tally_add(struct tally *tally, enum side side, uint64_t key, uint32_t id);

/* The entry of `key`, or NULL. */
const struct tally_entry *tally_find(const struct tally *tally, uint64_t key);

static inline bool tally_is_unique(const struct tally_entry *entry)
{
    return entry->ids[BEFORE] < MANY_IDS && entry->ids[AFTER] < MANY_IDS;
}
