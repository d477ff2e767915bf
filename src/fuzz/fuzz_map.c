/* Numbers the slots, and fills them from a recording. */
#include "fuzz/fuzz_map.h"

#include <string.h>
#include <sys/param.h>

#include "arch/map_notes.h"
#include "inject/fork_protocol.h"

struct error *fuzz_map_make(struct fuzz_map *map, const struct modules *modules, bool has_counts)
{
    struct slot_counts next = {1, 1};
    map->has_counts = has_counts;
    ARRAY_FOR(module, modules->list) {
        TRY(ARRAY_PUSH(map->modules, (struct mapped_module){.module = *module}));
        TRY(map_slots_assign((*module)->plan, has_counts, &next,
                             &map->modules.items[(*module)->id].slots));
    }
    map->size = roundup(next.bytes, FORK_MAP_ALIGNMENT);
    map->mark_count = next.marks;
    if (MAX(map->size, map->mark_count) > FUZZ_MAP_SIZE_MAX)
        return error_new(ERROR_LIMIT,
                         "more than %d blocks and edges to fuzz. Narrow them with --function",
                         FUZZ_MAP_SIZE_MAX - 1);
    return NULL;
}

void fuzz_map_release(struct fuzz_map *map)
{
    ARRAY_FOR(mapped, map->modules)
        free(mapped->slots);
    ARRAY_FREE(map->modules);
}

static uint8_t byte_of(const struct fuzz_map *map, uint64_t count)
{
    return count == COUNT_UNKNOWN ? 0 : (uint8_t)MIN(count, map->has_counts ? MAP_COUNT_MAX : 1U);
}

/* What has no slot lands in byte 0. */
void fuzz_map_write(const struct fuzz_map *map, const struct recording *results, uint8_t *bytes)
{
    ARRAY_FOR(mapped, map->modules) {
        const struct module *module =
            recording_find_module(results, &mapped->module->binary->identity);
        for (uint32_t block = 0; module && block < module->graph->blocks.count; block++) {
            const struct block_slots *slots = &mapped->slots[block];
            if (!state_is_covered(module->states[block]))
                continue;
            bytes[slots->block] = byte_of(map, module->counts[block]);
            if (!module->taken)
                continue;
            bytes[slots->edges[OUTCOME_PLAIN]] = byte_of(map, module->not_taken[block]);
            bytes[slots->edges[OUTCOME_TAKEN]] = byte_of(map, module->taken[block]);
        }
    }
    bytes[0] = 1;
}
