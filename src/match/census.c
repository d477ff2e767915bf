/* Open addressing over a table that is allocated once, of which each use takes what it needs. */
#include "match/census.h"

#include <string.h>

static uint32_t slot_count_for(uint32_t keys)
{
    uint32_t count = 8;
    while (count / 2 < keys)
        count *= 2;
    return count;
}

struct error *census_create(struct census *census, uint64_t most_keys)
{
    if (most_keys > UINT32_MAX / 4)
        return error_new(ERROR_LIMIT, "too many blocks to match");
    TRY(ARRAY_RESERVE(census->entries, most_keys));
    return ALLOCATE(census->slots, slot_count_for((uint32_t)most_keys));
}

void census_free(struct census *census)
{
    ARRAY_FREE(census->entries);
    free(TAKE(census->slots));
}

void census_reset(struct census *census, uint32_t most_keys)
{
    uint32_t count = slot_count_for(most_keys);
    memset(census->slots, 0, count * sizeof(*census->slots));
    census->mask = count - 1;
    census->entries.count = 0;
}

static uint32_t *slot_of(const struct census *census, uint64_t key)
{
    uint32_t index = (uint32_t)(key * 0x9e3779b97f4a7c15 >> 32) & census->mask;
    while (census->slots[index] && census->entries.items[census->slots[index] - 1].key != key)
        index = (index + 1) & census->mask;
    return &census->slots[index];
}

void census_add(struct census *census, enum side side, uint64_t key, uint32_t id)
{
    uint32_t *slot = slot_of(census, key);
    if (!*slot) {
        if (side == AFTER)
            return;
        census->entries.items[census->entries.count++] = (struct census_entry){key, {NO_ID, NO_ID}};
        *slot = census->entries.count;
    }
    uint32_t *known = &census->entries.items[*slot - 1].ids[side];
    *known = *known == NO_ID || *known == id ? id : MANY_IDS;
}

const struct census_entry *census_find(const struct census *census, uint64_t key)
{
    uint32_t slot = *slot_of(census, key);
    return slot ? &census->entries.items[slot - 1] : NULL;
}
