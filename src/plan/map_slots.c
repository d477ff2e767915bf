/* Numbers blocks and edges in the order of their addresses, so that a run touches few pages. */
#include "plan/map_slots.h"

static bool has_one_predecessor(const struct plan *plan, uint32_t block)
{
    return plan->predecessors.start[block + 1] - plan->predecessors.start[block] == 1;
}

static bool tells_of_edge(const struct plan *plan, uint32_t block)
{
    return block != NO_ID && map_has_block(plan, block) && !(plan->traits[block] & TRAIT_OPEN) &&
           has_one_predecessor(plan, block);
}

static bool is_implied(const struct plan *plan, uint32_t block)
{
    return plan->graph->blocks.items[block].end == END_BRANCH ||
           (plan->traits[block] & TRAIT_RETURN_SITE && has_one_predecessor(plan, block));
}

struct error *map_slots_assign(const struct plan *plan, bool has_edges, struct slot_counts *next,
                               struct block_slots **result)
{
    static const enum edge_kind kinds[OUTCOMES] = {EDGE_FALL, EDGE_JUMP};
    const struct graph *graph = plan->graph;
    struct block_slots *slots;
    TRY(ALLOCATE(slots, graph->blocks.count));
    *result = slots;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        if (!map_has_block(plan, id))
            continue;
        if (has_edges && is_implied(plan, id))
            slots[id].mark = (uint32_t)next->marks++;
        else
            slots[id].block = (uint32_t)next->bytes++;
        for (unsigned outcome = 0; has_edges && outcome < OUTCOMES; outcome++)
            if (graph->blocks.items[id].end == END_BRANCH &&
                !tells_of_edge(plan, graph_successor(graph, id, kinds[outcome])))
                slots[id].edges[outcome] = (uint32_t)next->bytes++;
    }
    return NULL;
}
