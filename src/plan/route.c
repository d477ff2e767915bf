/* Walks the graph from one probe hit to the next. */
#include "plan/route.h"

#include "plan/flow.h"

/* Bounds a walk in a circle of blocks of which none can be probed. */
#define WALK_MAX_LENGTH(plan) ((plan)->graph->blocks.count)

static bool is_silent(const struct plan *plan, uint32_t block)
{
    return block != NO_ID && !(plan->traits[block] & (TRAIT_PROBED | TRAIT_UNWATCHED));
}

/* Follows silent blocks from `block` to `goal`, or to the first that is not silent. */
static uint32_t skip_silent(const struct plan *plan, uint32_t block, uint32_t goal)
{
    for (uint32_t length = 0;
         block != goal && is_silent(plan, block) && length < WALK_MAX_LENGTH(plan); length++)
        block = flow_sure_successor(plan, block);
    return block;
}

/* Reports the silent blocks ahead, up to but not including `goal`. */
static struct error *walk(struct route *route, uint32_t goal, const struct route_sink *sink)
{
    for (uint32_t length = 0; route->next != goal && is_silent(route->plan, route->next) &&
                              length < WALK_MAX_LENGTH(route->plan);
         length++) {
        TRY(sink->block(sink->context, route->module, route->next, ARRIVAL_DIRECT));
        route->block = route->next;
        route->next = flow_sure_successor(route->plan, route->block);
    }
    return NULL;
}

/* Whether a thread that went to `block` would have hit a probe before it could come to `goal`. */
static bool leads_elsewhere(const struct plan *plan, uint32_t block, uint32_t goal)
{
    uint32_t end = skip_silent(plan, block, goal);
    return end != NO_ID && end != goal && plan->traits[end] & TRAIT_PROBED;
}

/* After a branch that no probe read, takes the way to `goal`, unless that would be a guess. */
static void resolve_branch(struct route *route, uint32_t goal)
{
    const struct plan *plan = route->plan;
    if (route->next != NO_ID || route->block == NO_ID ||
        flow_outcomes(plan, route->block) != OUTCOMES)
        return;
    for (unsigned outcome = 0; outcome < OUTCOMES; outcome++) {
        uint32_t next = flow_successor(plan, route->block, outcome);
        uint32_t other = flow_successor(plan, route->block, !outcome);
        if (next == goal ||
            (skip_silent(plan, next, goal) == goal && leads_elsewhere(plan, other, goal)))
            route->next = next;
    }
}

/* Whether a branch that no probe reads leads to `goal` through silent blocks, or may. */
static bool follows_unread_branch(const struct plan *plan, uint32_t goal)
{
    uint32_t found[FLOW_SEARCH_MAX] = {goal};
    for (unsigned next = 0, count = 1; next < count; next++) {
        const uint32_t *start = &plan->predecessors.start[found[next]];
        for (uint32_t index = start[0]; index < start[1]; index++) {
            uint32_t before = plan->predecessors.members[index];
            const struct site *site = plan_site_of(plan, before);
            bool is_read = site && site->condition != CONDITION_OTHER;
            if ((flow_outcomes(plan, before) == OUTCOMES && !is_read) || count == FLOW_SEARCH_MAX)
                return true;
            if (is_silent(plan, before) && flow_sure_successor(plan, before) == found[next])
                found[count++] = before;
        }
    }
    return false;
}

/* Reports the blocks that lead to `goal`, and `goal` itself. */
static struct error *arrive(struct route *route, const struct plan *plan, uint32_t module,
                            uint32_t goal, const struct route_sink *sink)
{
    enum arrival arrival = ARRIVAL_UNSEEN;
    if (route->plan) {
        uint32_t own_goal = route->plan == plan ? goal : NO_ID;
        TRY(walk(route, own_goal, sink));
        if (own_goal != NO_ID) {
            resolve_branch(route, goal);
            TRY(walk(route, goal, sink));
        }
        if (route->next != NO_ID && route->next == own_goal)
            arrival = ARRIVAL_DIRECT;
        else if (route->next != NO_ID && !(route->plan->traits[route->next] & TRAIT_UNWATCHED))
            arrival = ARRIVAL_UNEXPLAINED;
    }
    route->plan = plan;
    route->module = module;

    uint32_t lead_in = arrival == ARRIVAL_DIRECT || plan->traits[goal] & TRAIT_OPEN
                           ? NO_ID
                           : map_get(&plan->lead_ins, skip_silent(plan, goal, NO_ID));
    if (lead_in != NO_ID && skip_silent(plan, lead_in, goal) == goal &&
        !follows_unread_branch(plan, goal)) {
        TRY(sink->block(sink->context, module, lead_in, arrival));
        route->next = flow_sure_successor(plan, lead_in);
        TRY(walk(route, goal, sink));
        arrival = ARRIVAL_DIRECT;
    }
    route->block = goal;
    return sink->block(sink->context, module, goal, arrival);
}

/* Whether `address` in `block` lies ahead in the visit that was last reported. */
static bool is_same_visit(const struct route *route, const struct plan *plan, uint32_t block,
                          uint64_t address)
{
    return route->plan == plan && route->block == block && address >= route->position;
}

struct error *route_hit(struct route *route, const struct plan *plan, uint32_t module,
                        uint32_t site, enum outcome outcome, const struct route_sink *sink)
{
    const struct site *hit = &plan->sites.items[site];
    if (!is_same_visit(route, plan, hit->block, hit->address))
        TRY(arrive(route, plan, module, hit->block, sink));
    route->position = hit->address + 1;
    route->next = hit->condition == CONDITION_OTHER ? flow_sure_successor(plan, hit->block)
                                                    : flow_successor(plan, hit->block, outcome);
    return NULL;
}

struct error *route_leave(struct route *route, const struct plan *plan, uint32_t module,
                          uint64_t address, bool has_fired, const struct route_sink *sink)
{
    uint32_t block = graph_block_containing(plan->graph, address);
    if (block == NO_ID || plan->traits[block] & TRAIT_UNWATCHED)
        return route_finish(route, sink);
    if (!is_same_visit(route, plan, block, address + has_fired))
        TRY(arrive(route, plan, module, block, sink));
    *route = (struct route){0};
    return NULL;
}

struct error *route_finish(struct route *route, const struct route_sink *sink)
{
    if (route->plan)
        TRY(walk(route, NO_ID, sink));
    *route = (struct route){0};
    return NULL;
}

void route_join(struct route *route, const struct plan *plan, uint32_t module, uint64_t address,
                bool is_entry)
{
    uint32_t block = graph_block_containing(plan->graph, address);
    if (block == NO_ID || plan->traits[block] & TRAIT_UNWATCHED)
        *route = (struct route){0};
    else if (is_entry && address == plan->graph->blocks.items[block].address)
        *route = (struct route){plan, module, NO_ID, block, 0};
    else
        *route = (struct route){plan, module, block, flow_sure_successor(plan, block), address};
}
