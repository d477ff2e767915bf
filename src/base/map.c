/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

static uint32_t home_of(const struct map *map, uint64_t key)
{
    return (uint32_t)(((key ^ key >> 29) * 0x9e3779b97f4a7c15) >> 32) & (map->capacity - 1);
}

static struct map_slot *slot_of(const struct map *map, uint64_t key)
{
    uint32_t index = home_of(map, key);
    while (map->slots[index].value_plus_one && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

static struct error *grow(struct map *map)
{
    if (map->capacity > UINT32_MAX / 2)
        return error_new(ERROR_LIMIT, "more than %u items in one table", map->count);
    struct map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    TRY(ALLOCATE(grown.slots, grown.capacity));
    for (uint32_t index = 0; index < map->capacity; index++)
        if (map->slots[index].value_plus_one)
            *slot_of(&grown, map->slots[index].key) = map->slots[index];
    free(map->slots);
    *map = grown;
    return NULL;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_of(map, key)->value_plus_one - 1 : NO_ID;
}

struct error *map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (map->count >= map->capacity / 2)
        TRY(grow(map));
    struct map_slot *slot = slot_of(map, key);
    map->count += !slot->value_plus_one;
    *slot = (struct map_slot){key, value + 1};
    return NULL;
}

void map_remove(struct map *map, uint64_t key)
{
    if (map_get(map, key) == NO_ID)
        return;
    uint32_t mask = map->capacity - 1;
    uint32_t hole = (uint32_t)(slot_of(map, key) - map->slots);
    /* Later members of the run move back, so that no search ends early at the hole. */
    for (uint32_t next = (hole + 1) & mask; map->slots[next].value_plus_one;
         next = (next + 1) & mask) {
        if (((next - home_of(map, map->slots[next].key)) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value_plus_one = 0;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
