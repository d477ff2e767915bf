/* Each PAIR_SLOTS sites share a table. Each area fills its own, so the areas are read one by one.
 */
#include "record/detour/pair_sites.h"

#include <sys/param.h>

#include "store/pairs.h"

enum {
    TABLE_SIZE = PAIR_SLOTS * sizeof(struct pair_slot),
    /* A site's number times this is its salt, so that sites with the same targets lie apart. */
    SALT_FACTOR = 20251,
    SALT_INVERSE = 29459,
    /* A function with more is an interpreter that jumps from each operation to the next. */
    JUMPS_PER_FUNCTION_MAX = 16,
};

_Static_assert(SALT_FACTOR *SALT_INVERSE % PAIR_SLOTS == 1, "a salt must tell its site");

/* A table's edges follow from the counts if nothing else that is unknown leads to its targets. */
static bool jump_needs_pairs(const struct graph *graph, uint32_t id, const uint8_t *tables_to)
{
    const struct block *block = &graph->blocks.items[id];
    if (block->end != END_INDIRECT_JUMP || block->flags & BLOCK_END_IMPORT ||
        graph->functions.items[block->function].flags & FUNCTION_IMPORT)
        return false;
    FOR_EDGES(edge, graph, id)
        if (tables_to[edge->to] > 1 || graph->blocks.items[edge->to].flags & BLOCK_ENTRY)
            return true;
    return graph_successor(graph, id, EDGE_TABLE) == NO_ID;
}

static struct error *list_sites(struct moved_module *moved)
{
    const struct graph *graph = moved->layout.plan->graph;
    AUTO_FREE uint8_t *tables_to = NULL;
    AUTO_FREE uint32_t *jumps_in = NULL;
    TRY(ALLOCATE(tables_to, graph->blocks.count));
    TRY(ALLOCATE(jumps_in, graph->functions.count));
    ARRAY_FOR(edge, graph->edges)
        tables_to[edge->to] += edge->kind == EDGE_TABLE && tables_to[edge->to] < 2;
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        jumps_in[graph->blocks.items[id].function] += jump_needs_pairs(graph, id, tables_to);
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (layout_moves(&moved->layout, id) &&
            (block->end == END_INDIRECT_CALL ||
             (jump_needs_pairs(graph, id, tables_to) &&
              jumps_in[block->function] <= JUMPS_PER_FUNCTION_MAX)))
            TRY(ARRAY_PUSH(moved->pairing.sites, (struct paired_block){id, 0}));
    }
    return NULL;
}

struct error *pair_sites_choose(const struct detours *detours, struct moved_module *moved,
                                uint64_t *end)
{
    struct plan *plan = moved->module->moved_plan;
    struct pairing *pairing = &moved->pairing;
    if (plan->mode != MODE_COUNT)
        return NULL;
    if (detours->modules.count) {
        const struct pairing *last = &detours->modules.items[detours->modules.count - 1]->pairing;
        pairing->first_number = last->first_number + last->sites.count;
        pairing->last_table = last->last_table;
    }
    TRY(list_sites(moved));
    uint32_t number = pairing->first_number;
    ARRAY_FOR(site, pairing->sites) {
        if (number++ % PAIR_SLOTS == 0) {
            *end = roundup(*end, sizeof(struct pair_slot)) + TABLE_SIZE;
            pairing->last_table = (uint32_t)(*end - TABLE_SIZE);
        }
        site->table = pairing->last_table;
        /* After a signal, only its counter tells that such a block is not to be entered again. */
        if (plan->graph->blocks.items[site->block].instruction_count == 1)
            plan->sites.items[plan->site_of[site->block]].is_derived = false;
    }
    return NULL;
}

struct pair_site pair_site_of(const struct moved_module *moved, uint32_t block)
{
    const struct pairing *pairing = &moved->pairing;
    uint8_t end = moved->layout.plan->graph->blocks.items[block].end;
    if (end != END_INDIRECT_CALL && end != END_INDIRECT_JUMP)
        return (struct pair_site){0};
    uint32_t index = ARRAY_COUNT_BELOW(pairing->sites, block, block);
    if (index == pairing->sites.count || pairing->sites.items[index].block != block)
        return (struct pair_site){0};
    return (struct pair_site){moved->layout.start, pairing->sites.items[index].table,
                              (pairing->first_number + index) * SALT_FACTOR % PAIR_SLOTS};
}

/* One table, in every area that is large enough to have it. */
struct table_reading {
    const struct detours *detours;
    struct recording *recording;
    uint32_t table, first_number;
};

/* The target may have written anything to the slot. */
static struct error *read_slot(const struct table_reading *reading, uint32_t index,
                               struct pair_slot slot)
{
    uint64_t distance = ~slot.key;
    uint32_t number =
        reading->first_number + (index - (uint32_t)distance) * SALT_INVERSE % PAIR_SLOTS;
    ARRAY_FOR(moved, reading->detours->modules) {
        const struct pairing *pairing = &(*moved)->pairing;
        if (number - pairing->first_number >= pairing->sites.count || (*moved)->module->id == NO_ID)
            continue;
        const struct graph *graph = (*moved)->layout.plan->graph;
        uint32_t from = pairing->sites.items[number - pairing->first_number].block;
        uint32_t to = graph_block_at(graph, (*moved)->layout.start + distance);
        if (to != NO_ID)
            return ARRAY_PUSH(
                reading->recording->modules.items[(*moved)->module->id].pairs,
                pair_of(&graph->blocks.items[from], &graph->blocks.items[to], slot.count));
    }
    return NULL;
}

/* Reading a page that was never written would make one. */
static struct error *read_table(const struct table_reading *reading, const struct area *area)
{
    const struct pair_slot *slots = (const void *)((const uint8_t *)area->head + reading->table);
    off_t start = (off_t)(area->arena->file_offset + area->offset + reading->table);
    off_t end = start + TABLE_SIZE;
    int file = reading->detours->file;
    for (off_t at = start; (at = lseek(file, at, SEEK_DATA)) >= 0 && at < end;) {
        off_t hole = MAX(MIN(lseek(file, at, SEEK_HOLE), end), at + 1);
        for (; at < hole; at += sizeof(*slots)) {
            uint32_t index = (uint32_t)((size_t)(at - start) / sizeof(*slots));
            uint64_t key = __atomic_load_n(&slots[index].key, __ATOMIC_ACQUIRE);
            if (key)
                TRY(read_slot(reading, index, (struct pair_slot){key, slots[index].count}));
        }
    }
    return NULL;
}

static struct error *read_areas(const struct table_reading *reading)
{
    ARRAY_FOR(arena, reading->detours->arenas)
        for (uint32_t index = 0; index < (*arena)->area_count; index++)
            if ((*arena)->areas[index].was_taken &&
                reading->table + TABLE_SIZE <= (*arena)->area_size)
                TRY(read_table(reading, &(*arena)->areas[index]));
    return NULL;
}

struct error *pair_sites_add_up(const struct supervisor *supervisor)
{
    struct table_reading reading = {supervisor->detours, supervisor->session->recording, 0, 0};
    ARRAY_FOR(module, reading.recording->modules)
        module->pairs.count = 0;
    ARRAY_FOR(moved, reading.detours->modules) {
        const struct pairing *pairing = &(*moved)->pairing;
        for (; reading.first_number < pairing->first_number + pairing->sites.count;
             reading.first_number += PAIR_SLOTS) {
            reading.table =
                pairing->sites.items[reading.first_number - pairing->first_number].table;
            TRY(read_areas(&reading));
        }
    }
    ARRAY_FOR(module, reading.recording->modules)
        pairs_settle(&module->pairs);
    return NULL;
}
