/* Finding the keys that exactly one thing has on each side. */
#pragma once

#include "match/match.h"

#define MANY_IDS (NO_ID - 1)

struct match_key {
    uint64_t key;
    uint32_t ids[SIDES]; /* NO_ID, the one id that has the key, or MANY_IDS */
};

struct match_keys {
    ARRAY(struct match_key) entries; /* in the order of adding, so that results repeat */
    uint32_t *slots;                 /* an entry's index plus one */
    uint32_t mask;
};

/* Nothing else allocates. `most_keys` bounds every later match_keys_reset(). */
MUST_CHECK struct error *match_keys_create(struct match_keys *key_table, uint64_t most_keys);
void match_keys_free(struct match_keys *key_table);

/* Empties it, in time proportional to `most_keys`: the number of keys that BEFORE may add. */
void match_keys_reset(struct match_keys *key_table, uint32_t most_keys);

/* All of BEFORE comes first: a key that only AFTER has is dropped. */
void match_keys_add(struct match_keys *key_table, enum side side, uint64_t key, uint32_t id);

/* The entry of `key`, or NULL. */
const struct match_key *match_keys_find(const struct match_keys *key_table, uint64_t key);

static inline bool match_key_is_unique(const struct match_key *entry)
{
    return entry->ids[BEFORE] < MANY_IDS && entry->ids[AFTER] < MANY_IDS;
}
