/* Only what is counted gets a counter, so that those of a hot loop share a cache line. */
#include "record/detour/counters.h"

#include <sys/param.h>

#include "plan/counters.h"
#include "record/detour/pair_sites.h"

enum {
    AREA_SIZE_MAX = 1 << 30,
    COUNTER_SIZE = sizeof(uint64_t),
};

static struct error *choose_counters(const struct layout *layout, struct plan *plan)
{
    AUTO_FREE uint8_t *costs = NULL;
    if (plan->mode != MODE_COUNT)
        return plan->mode == MODE_TRACE ? plan_choose_counters(plan, NULL, COST_ANYWHERE) : NULL;
    TRY(ALLOCATE(costs, plan->sites.count));
    ARRAY_FOR(site, plan->sites) {
        const struct block *block = &plan->graph->blocks.items[site->block];
        size_t start = block->address - layout->start;
        uint32_t offset;
        costs[site - plan->sites.items] = (uint8_t)relocator_find_place(
            layout->original + start, layout->size - start, block->size, &offset);
        site->address = block->address + offset;
    }
    return plan_choose_counters(plan, costs, COST_ANYWHERE);
}

struct error *counters_place(const struct detours *detours, struct moved_module *moved)
{
    struct plan *plan = moved->module->moved_plan;
    uint64_t blocks = plan->graph->blocks.count, end = detours->area_size;
    TRY(choose_counters(&moved->layout, plan));
    TRY(pair_sites_choose(detours, moved, &end));
    TRY(ALLOCATE(moved->counters, plan->sites.count));
    if (plan->mode == MODE_TRACE)
        TRY(ALLOCATE(moved->appended, blocks));
    for (uint32_t index = 0; index < plan->sites.count; index++) {
        const struct site *site = &plan->sites.items[index];
        moved->module->moved_tally.is_unarmed[index] =
            site->is_derived || layout_misses_entries(&moved->layout, site->block);
        moved->counters[index].block = (uint32_t)end;
        end += plan->mode == MODE_HIT                          ? 1
               : plan->mode == MODE_COUNT && !site->is_derived ? COUNTER_SIZE
                                                               : 0;
        moved->counters[index].fall = site->counts_falls ? (uint32_t)end : 0;
        end += site->counts_falls ? COUNTER_SIZE : 0;
    }
    if (end > AREA_SIZE_MAX || detours->block_count + blocks >= ~RING_HAS_STACK)
        return error_new(ERROR_UNSUPPORTED, "the modules have too many blocks for detours");
    moved->first_number = detours->block_count;
    moved->end = (uint32_t)roundup(end, COUNTER_SIZE);
    return NULL;
}

void counters_read(const struct moved_module *moved, const uint64_t *sums)
{
    struct tally *tally = &moved->module->moved_tally;
    for (uint32_t index = 0; index < tally->plan->sites.count; index++) {
        const struct site *site = &tally->plan->sites.items[index];
        const struct site_counters *counters = &moved->counters[index];
        uint64_t *hits = &tally->hits[index][OUTCOME_PLAIN];
        if (tally->plan->mode == MODE_HIT)
            *hits = ((const uint8_t *)sums)[counters->block];
        else if (!site->is_derived)
            *hits = moved->appended ? moved->appended[site->block]
                                    : sums[counters->block / COUNTER_SIZE];
        if (site->counts_falls)
            tally->falls[index] = sums[counters->fall / COUNTER_SIZE];
    }
}
