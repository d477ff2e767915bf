/* Count mode has measured the directions; hit mode leaves them to be deduced. */
#include "source/directions.h"

struct error *directions_init(struct directions *directions, const struct module *module)
{
    *directions = (struct directions){.module = module};
    if (module->taken)
        return NULL;
    const struct graph *graph = module->graph;
    TRY(ALLOCATE(directions->ways_in, graph->blocks.count));
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        FOR_EDGES(edge, graph, block)
            directions->ways_in[edge->to] += module->states[block] != STATE_NOT_COVERED;
    return NULL;
}

void directions_free(struct directions *directions)
{
    free(TAKE(directions->ways_in));
}

static uint64_t deduce(const struct directions *directions, uint32_t block, enum edge_kind kind)
{
    const struct module *module = directions->module;
    uint32_t target = graph_successor(module->graph, block, kind);
    uint32_t other =
        graph_successor(module->graph, block, kind == EDGE_JUMP ? EDGE_FALL : EDGE_JUMP);
    if (target == NO_ID)
        return COUNT_UNKNOWN;
    if (!state_is_covered(module->states[target]))
        return module->states[target] == STATE_NOT_COVERED ? 0 : COUNT_UNKNOWN;
    bool is_only_way_in = directions->ways_in[target] == 1 &&
                          !(module->graph->blocks.items[target].flags & BLOCK_OPEN);
    bool is_only_way_out = other != NO_ID && module->states[other] == STATE_NOT_COVERED;
    return is_only_way_in || is_only_way_out ? 1 : COUNT_UNKNOWN;
}

uint64_t directions_count(const struct directions *directions, uint32_t block, enum edge_kind kind)
{
    const struct module *module = directions->module;
    if (!state_is_covered(module->states[block]))
        return module->states[block] == STATE_NOT_COVERED ? 0 : COUNT_UNKNOWN;
    if (!module->taken)
        return deduce(directions, block, kind);
    uint64_t count = (kind == EDGE_JUMP ? module->taken : module->not_taken)[block];
    /* A lower bound of zero says nothing. */
    return !count && module->states[block] == STATE_AT_LEAST ? COUNT_UNKNOWN : count;
}
