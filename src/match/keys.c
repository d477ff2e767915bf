/* Open addressing over a table that is allocated once, of which each use takes what it needs. */
#include "match/keys.h"

#include <string.h>

static uint32_t slot_count_for(uint32_t keys)
{
    uint32_t count = 8;
    while (count / 2 < keys)
        count *= 2;
    return count;
}

struct error *match_keys_create(struct match_keys *key_table, uint64_t most_keys)
{
    if (most_keys > UINT32_MAX / 4)
        return error_new(ERROR_LIMIT, "too many blocks to match");
    TRY(ARRAY_RESERVE(key_table->entries, most_keys));
    return ALLOCATE(key_table->slots, slot_count_for((uint32_t)most_keys));
}

void match_keys_free(struct match_keys *key_table)
{
    ARRAY_FREE(key_table->entries);
    free(TAKE(key_table->slots));
}

void match_keys_reset(struct match_keys *key_table, uint32_t most_keys)
{
    uint32_t count = slot_count_for(most_keys);
    memset(key_table->slots, 0, count * sizeof(*key_table->slots));
    key_table->mask = count - 1;
    key_table->entries.count = 0;
}

static uint32_t *slot_of(const struct match_keys *key_table, uint64_t key)
{
    uint32_t index = (uint32_t)(key * 0x9e3779b97f4a7c15 >> 32) & key_table->mask;
    while (key_table->slots[index] &&
           key_table->entries.items[key_table->slots[index] - 1].key != key)
        index = (index + 1) & key_table->mask;
    return &key_table->slots[index];
}

void match_keys_add(struct match_keys *key_table, enum side side, uint64_t key, uint32_t id)
{
    uint32_t *slot = slot_of(key_table, key);
    if (!*slot) {
        if (side == AFTER)
            return;
        key_table->entries.items[key_table->entries.count++] =
            (struct match_key){key, {NO_ID, NO_ID}};
        *slot = key_table->entries.count;
    }
    uint32_t *known = &key_table->entries.items[*slot - 1].ids[side];
    *known = *known == NO_ID || *known == id ? id : MANY_IDS;
}

const struct match_key *match_keys_find(const struct match_keys *key_table, uint64_t key)
{
    uint32_t slot = *slot_of(key_table, key);
    return slot ? &key_table->entries.items[slot - 1] : NULL;
}
