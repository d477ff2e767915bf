/* A set of strings on top of the map: a string whose hash is taken tries the next number. */
#include "base/name_set.h"

#include <string.h>
#include <xxhash.h>

/* Leaves `key` at the first free number if the name is new. */
static uint32_t look_up(const struct name_set *set, const char *name, uint64_t *key)
{
    uint32_t id;
    for (*key = XXH3_64bits(name, strlen(name)); (id = map_get(&set->id_of_hash, *key)) != NO_ID;
         ++*key)
        if (strcmp(set->names.items[id], name) == 0)
            break;
    return id;
}

uint32_t name_set_find(const struct name_set *set, const char *name)
{
    uint64_t key;
    return look_up(set, name, &key);
}

struct error *name_set_add(struct name_set *set, const char *name, uint32_t *id)
{
    uint64_t key;
    *id = look_up(set, name, &key);
    if (*id != NO_ID)
        return NULL;
    AUTO_FREE char *copy = strdup(name);
    if (!copy)
        return error_no_memory();
    *id = set->names.count;
    TRY(ARRAY_RESERVE(set->names, 1));
    TRY(map_put(&set->id_of_hash, key, *id));
    set->names.items[set->names.count++] = TAKE(copy);
    return NULL;
}

void name_set_free(struct name_set *set)
{
    string_array_free(&set->names);
    map_free(&set->id_of_hash);
}
