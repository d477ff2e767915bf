/* Turns BOLT's offsets into address pairs, by finding each input function through its symbol. */
#include "base/hash.h"
#include "base/map.h"
#include "binary/bolt_map.h"
#include "binary/symbols.h"
#include "validate/address_map.h"

struct finder {
    const struct graph *original;
    struct bolt_map bolt;
    symbol_array symbols[SIDES];
    struct map last_of_name;              /* the hash of a name to an original symbol */
    uint32_t *earlier_of_name;            /* for each original symbol */
    uint32_t *first_blocks, *next_blocks; /* each function's list of entries in `bolt` */
};

static void finder_free(struct finder *finder)
{
    bolt_map_free(&finder->bolt);
    FOR_SIDES(side)
        ARRAY_FREE(finder->symbols[side]);
    map_free(&finder->last_of_name);
    free(finder->earlier_of_name);
    free(finder->first_blocks);
    free(finder->next_blocks);
}

static uint64_t key_of(const struct symbol *symbol)
{
    return hash_text(symbol->name);
}

static struct error *make_indexes(struct finder *finder)
{
    TRY(ALLOCATE(finder->earlier_of_name, finder->symbols[BEFORE].count));
    for (uint32_t id = 0; id < finder->symbols[BEFORE].count; id++) {
        uint64_t key = key_of(&finder->symbols[BEFORE].items[id]);
        finder->earlier_of_name[id] = map_get(&finder->last_of_name, key);
        TRY(map_put(&finder->last_of_name, key, id));
    }
    TRY(ALLOCATE(finder->first_blocks, finder->bolt.functions.count));
    TRY(ALLOCATE(finder->next_blocks, finder->bolt.blocks.count));
    memset(finder->first_blocks, 0xff, finder->bolt.functions.count * sizeof(uint32_t));
    for (uint32_t id = finder->bolt.blocks.count; id-- > 0;) {
        uint32_t *first = &finder->first_blocks[finder->bolt.blocks.items[id].function];
        finder->next_blocks[id] = *first;
        *first = id;
    }
    return NULL;
}

/* How many of the function's entries would fall on the start of a block. */
static uint32_t count_fitting(const struct finder *finder, uint32_t function, uint64_t start)
{
    uint32_t count = 0;
    for (uint32_t id = finder->first_blocks[function]; id != NO_ID; id = finder->next_blocks[id])
        count += graph_block_at(finder->original,
                                start + finder->bolt.blocks.items[id].input_offset) != NO_ID;
    return count;
}

/*
 * Folded functions give an address several names. Static functions can share one: if two of those
 * fit equally well, neither is taken, and the blocks are found from their callers instead.
 */
static uint64_t find_input_function(const struct finder *finder, uint32_t function)
{
    uint64_t address = finder->bolt.functions.items[function], best = 0, best_key = 0;
    uint32_t best_count = 0;
    const symbol_array *outputs = &finder->symbols[AFTER];
    for (uint32_t end = ARRAY_COUNT_UP_TO(*outputs, address, address);
         end && outputs->items[end - 1].address == address; end--) {
        uint64_t key = key_of(&outputs->items[end - 1]);
        for (uint32_t id = map_get(&finder->last_of_name, key); id != NO_ID;
             id = finder->earlier_of_name[id]) {
            uint64_t start = finder->symbols[BEFORE].items[id].address;
            uint32_t count = count_fitting(finder, function, start);
            if (count > best_count) {
                best = start;
                best_count = count;
                best_key = key;
            } else if (count == best_count && key == best_key && start != best) {
                best = 0;
            }
        }
    }
    return best;
}

/* Keeps the note's order: a deleted block lies at the end of its function, where the next starts.
 */
static struct error *make_pairs(const struct finder *finder, address_map *map)
{
    AUTO_FREE uint64_t *starts = NULL;
    TRY(ALLOCATE(starts, finder->bolt.functions.count));
    uint32_t found = 0;
    for (uint32_t function = 0; function < finder->bolt.functions.count; function++) {
        starts[function] = find_input_function(finder, function);
        found += starts[function] != 0;
    }
    if (2 * found < finder->bolt.functions.count)
        return error_new(ERROR_FORMAT, "its address map needs the symbols of both files");
    ARRAY_FOR(block, finder->bolt.blocks) {
        uint64_t start = starts[block->function];
        struct address_pair pair = {.addresses = {start + block->input_offset, block->address}};
        if (start)
            TRY(ARRAY_PUSH(*map, pair));
    }
    return NULL;
}

struct error *address_map_from_bolt(const struct binary *const binaries[SIDES],
                                    const struct graph *original, address_map *map)
{
    struct reader note, earlier_note;
    if (!bolt_map_find(binaries[AFTER], &note))
        return NULL;
    /* The note is inherited if the original is BOLT's output too, and says nothing of this pair. */
    if (bolt_map_find(binaries[BEFORE], &earlier_note))
        return NULL;
    CLEANUP(finder_free) struct finder finder = {.original = original};
    TRY(bolt_map_parse(note, &finder.bolt));
    FOR_SIDES(side)
        TRY(symbols_read(binaries[side], &finder.symbols[side]));
    TRY(make_indexes(&finder));
    return make_pairs(&finder, map);
}
