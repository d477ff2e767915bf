/* Open addressing over a table that is allocated once, of which each use takes what it needs. */
#include "compare/match/tally.h"

#include <string.h>

static uint32_t slot_count_for(uint32_t keys)
{
    uint32_t count = 8;
    while (count / 2 < keys)
        count *= 2;
    return count;
}

struct error *tally_create(struct tally *tally, uint64_t most_keys)
{
    if (most_keys > UINT32_MAX / 4)
        return error_new(ERROR_LIMIT, "too many blocks to match");
    TRY(ARRAY_RESERVE(tally->entries, most_keys));
    return ALLOCATE(tally->slots, slot_count_for((uint32_t)most_keys));
}

void tally_free(struct tally *tally)
{
    ARRAY_FREE(tally->entries);
    free(TAKE(tally->slots));
}

void tally_reset(struct tally *tally, uint32_t most_keys)
{
    uint32_t count = slot_count_for(most_keys);
    memset(tally->slots, 0, count * sizeof(*tally->slots));
    tally->mask = count - 1;
    tally->entries.count = 0;
}

static uint32_t *slot_of(const struct tally *tally, uint64_t key)
{
    uint32_t index = (uint32_t)(key * 0x9e3779b97f4a7c15 >> 32) & tally->mask;
    while (tally->slots[index] && tally->entries.items[tally->slots[index] - 1].key != key)
        index = (index + 1) & tally->mask;
    return &tally->slots[index];
}

void tally_add(struct tally *tally, enum side side, uint64_t key, uint32_t id)
{
    uint32_t *slot = slot_of(tally, key);
    if (!*slot) {
        if (side == AFTER)
            return;
        tally->entries.items[tally->entries.count++] = (struct tally_entry){key, {NO_ID, NO_ID}};
        *slot = tally->entries.count;
    }
    uint32_t *known = &tally->entries.items[*slot - 1].ids[side];
    *known = *known == NO_ID || *known == id ? id : MANY_IDS;
}

const struct tally_entry *tally_find(const struct tally *tally, uint64_t key)
{
    uint32_t slot = *slot_of(tally, key);
    return slot ? &tally->entries.items[slot - 1] : NULL;
}
