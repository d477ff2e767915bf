/* Notes where threads left and joined the flow of a module. */
#include "plan/tally.h"

#include "plan/derive.h"

enum {
    TRAP_MAX_SIZE = 2
};

struct error *tally_init(struct tally *tally, const struct plan *plan)
{
    *tally = (struct tally){.plan = plan};
    TRY(ALLOCATE(tally->hits, plan->sites.count));
    tally->own_hits = tally->hits;
    TRY(ALLOCATE(tally->is_unarmed, plan->sites.count));
    return ALLOCATE(tally->corrections, plan->graph->blocks.count);
}

void tally_release(struct tally *tally)
{
    free(tally->own_hits);
    free(tally->falls);
    free(tally->is_unarmed);
    free(tally->corrections);
    *tally = (struct tally){0};
}

void tally_leave(struct tally *tally, uint64_t address, bool has_fired)
{
    uint32_t block = graph_block_containing(tally->plan->graph, address);
    if (block == NO_ID)
        return;
    const struct site *site = plan_site_of(tally->plan, block);
    struct correction *correction = &tally->corrections[block];
    correction->was_reached = true;
    correction->unending++;
    if (site && (address < site->address || (address == site->address && !has_fired)))
        correction->unseen++;
}

void tally_join(struct tally *tally, uint64_t address, bool is_entry)
{
    uint32_t block = is_entry ? graph_block_at(tally->plan->graph, address) : NO_ID;
    if (block == NO_ID)
        tally_resume(tally, address, true);
    else
        tally->corrections[block].dropped_in++;
}

void tally_resume(struct tally *tally, uint64_t address, bool will_fire)
{
    uint32_t block = graph_block_containing(tally->plan->graph, address);
    if (block == NO_ID)
        return;
    const struct site *site = plan_site_of(tally->plan, block);
    tally->corrections[block].unending--;
    tally->corrections[block].unseen -= site && address < site->address + will_fire;
}

void tally_turn_away(struct tally *tally, uint64_t address)
{
    uint32_t block = graph_block_at(tally->plan->graph, address);
    if (block != NO_ID)
        tally->corrections[block].dropped_in--;
}

void tally_reach(struct tally *tally, uint64_t address)
{
    uint32_t block = graph_block_containing(tally->plan->graph, address);
    if (block != NO_ID)
        tally->corrections[block].was_reached = true;
}

bool tally_sees_trap(const struct tally *tally, uint32_t block)
{
    const struct block *trap = &tally->plan->graph->blocks.items[block];
    return tally->has_every_signal && trap->end == END_STOP && trap->instruction_count == 1 &&
           trap->size <= TRAP_MAX_SIZE && !(trap->flags & (BLOCK_NOPS | BLOCK_GUESSED)) &&
           !tally_hits_of(tally, block);
}

struct error *tally_derive(const struct tally *tally, uint32_t running, struct module *module,
                           uint32_t *contradiction)
{
    *contradiction = NO_ID;
    if (tally->plan->mode == MODE_HIT)
        return derive_hits(tally, module);
    return derive_counts(tally, running, module, contradiction);
}
