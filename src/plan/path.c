/* Walks the graph from one probe hit to the next. */
#include "plan/path.h"

#include "plan/flow.h"

/* Bounds a walk in a circle of blocks of which none can be probed. */
#define WALK_MAX_LENGTH(plan) ((plan)->graph->blocks.count)

static bool is_silent(const struct plan *plan, uint32_t block)
{
    return block != NO_ID && !(plan->traits[block] & (TRAIT_PROBED | TRAIT_EXCLUDED));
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
static struct error *walk(struct path *path, uint32_t goal, const struct path_sink *sink)
{
    for (uint32_t length = 0; path->next != goal && is_silent(path->plan, path->next) &&
                              length < WALK_MAX_LENGTH(path->plan);
         length++) {
        TRY(sink->block(sink->context, path->module, path->next, ARRIVAL_DIRECT));
        path->block = path->next;
        path->next = flow_sure_successor(path->plan, path->block);
    }
    return NULL;
}

/* After a branch that no probe read, takes the way that leads to `goal`, the shorter if both do. */
static void resolve_branch(struct path *path, uint32_t goal)
{
    if (path->next != NO_ID || path->block == NO_ID ||
        flow_outcomes(path->plan, path->block) != OUTCOMES)
        return;
    for (unsigned outcome = 0; outcome < OUTCOMES; outcome++) {
        uint32_t next = flow_successor(path->plan, path->block, outcome);
        if (next == goal || (path->next == NO_ID && skip_silent(path->plan, next, goal) == goal))
            path->next = next;
    }
}

/* Reports the blocks that lead to `goal`, and `goal` itself. */
static struct error *arrive(struct path *path, const struct plan *plan, uint32_t module,
                            uint32_t goal, const struct path_sink *sink)
{
    enum arrival arrival = ARRIVAL_UNSEEN;
    if (path->plan) {
        uint32_t own_goal = path->plan == plan ? goal : NO_ID;
        TRY(walk(path, own_goal, sink));
        if (own_goal != NO_ID) {
            resolve_branch(path, goal);
            TRY(walk(path, goal, sink));
        }
        if (path->next != NO_ID && path->next == own_goal)
            arrival = ARRIVAL_DIRECT;
        else if (path->next != NO_ID && !(path->plan->traits[path->next] & TRAIT_EXCLUDED))
            arrival = ARRIVAL_UNEXPLAINED;
    }
    path->plan = plan;
    path->module = module;

    uint32_t lead_in = arrival == ARRIVAL_DIRECT || plan->traits[goal] & TRAIT_OPEN
                           ? NO_ID
                           : map_get(&plan->lead_ins, skip_silent(plan, goal, NO_ID));
    if (lead_in != NO_ID && skip_silent(plan, lead_in, goal) == goal) {
        TRY(sink->block(sink->context, module, lead_in, arrival));
        path->next = flow_sure_successor(plan, lead_in);
        TRY(walk(path, goal, sink));
        arrival = ARRIVAL_DIRECT;
    }
    path->block = goal;
    return sink->block(sink->context, module, goal, arrival);
}

/* Whether `address` in `block` lies ahead in the visit that was last reported. */
static bool is_same_visit(const struct path *path, const struct plan *plan, uint32_t block,
                          uint64_t address)
{
    return path->plan == plan && path->block == block && address >= path->position;
}

struct error *path_hit(struct path *path, const struct plan *plan, uint32_t module, uint32_t site,
                       enum outcome outcome, const struct path_sink *sink)
{
    const struct site *hit = &plan->sites.items[site];
    if (!is_same_visit(path, plan, hit->block, hit->address))
        TRY(arrive(path, plan, module, hit->block, sink));
    path->position = hit->address + 1;
    path->next = hit->condition == CONDITION_OTHER ? flow_sure_successor(plan, hit->block)
                                                   : flow_successor(plan, hit->block, outcome);
    return NULL;
}

struct error *path_leave(struct path *path, const struct plan *plan, uint32_t module,
                         uint64_t address, bool has_fired, const struct path_sink *sink)
{
    uint32_t block = graph_block_containing(plan->graph, address);
    if (block == NO_ID || plan->traits[block] & TRAIT_EXCLUDED)
        return path_finish(path, sink);
    if (!is_same_visit(path, plan, block, address + has_fired))
        TRY(arrive(path, plan, module, block, sink));
    *path = (struct path){0};
    return NULL;
}

struct error *path_finish(struct path *path, const struct path_sink *sink)
{
    if (path->plan)
        TRY(walk(path, NO_ID, sink));
    *path = (struct path){0};
    return NULL;
}

void path_join(struct path *path, const struct plan *plan, uint32_t module, uint64_t address,
               bool is_entry)
{
    uint32_t block = graph_block_containing(plan->graph, address);
    if (block == NO_ID || plan->traits[block] & TRAIT_EXCLUDED)
        *path = (struct path){0};
    else if (is_entry && address == plan->graph->blocks.items[block].address)
        *path = (struct path){plan, module, NO_ID, block, 0};
    else
        *path = (struct path){plan, module, block, flow_sure_successor(plan, block), address};
}
