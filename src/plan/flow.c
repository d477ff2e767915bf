/* Questions about control flow that planning and deriving share. */
#include "plan/flow.h"

#define DIRECT_EDGES (1U << EDGE_FALL | 1U << EDGE_JUMP | 1U << EDGE_CALL)

static void mark_successors(struct plan *plan, uint32_t block, uint8_t *roots)
{
    FOR_EDGES(edge, plan->graph, block) {
        if (plan->traits[block] & TRAIT_UNWATCHED || edge->kind == EDGE_TABLE ||
            edge->kind == EDGE_UNWIND)
            roots[edge->to] = true;
        else if (flow_may_drop(plan, block, edge))
            plan->traits[edge->to] |= TRAIT_OPEN | TRAIT_RETURN_SITE;
    }
}

struct error *flow_classify(struct plan *plan, const bool *excluded_functions)
{
    const struct graph *graph = plan->graph;
    AUTO_FREE uint8_t *roots = NULL;
    AUTO_FREE bool *has_unresolved_jump = NULL;
    TRY(ALLOCATE(roots, graph->blocks.count));
    TRY(ALLOCATE(has_unresolved_jump, graph->functions.count));
    TRY(ALLOCATE(plan->traits, graph->blocks.count));

    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (excluded_functions && excluded_functions[block->function])
            plan->traits[id] |= TRAIT_EXCLUDED;
        else if (block->flags & BLOCK_GUESSED)
            plan->traits[id] |= TRAIT_GUESSED;
        if (block->flags & BLOCK_UNRESOLVED)
            has_unresolved_jump[block->function] = true;
        mark_successors(plan, id, roots);
    }
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (block->flags & BLOCK_OPEN)
            plan->traits[id] |= TRAIT_OPEN;
        if (roots[id] || block->flags & (BLOCK_ENTRY | BLOCK_LANDING_PAD | BLOCK_GUESSED) ||
            (block->flags & BLOCK_OPEN && has_unresolved_jump[block->function]))
            plan->traits[id] = (plan->traits[id] | TRAIT_OPEN) & ~TRAIT_RETURN_SITE;
    }
    return graph_group_predecessors(graph, DIRECT_EDGES | 1U << EDGE_RESUME, &plan->predecessors);
}

unsigned flow_outcomes(const struct plan *plan, uint32_t block)
{
    if (plan->graph->blocks.items[block].flags & BLOCK_UNTOUCHABLE)
        return 0;
    enum block_end end = plan->graph->blocks.items[block].end;
    return end == END_BRANCH ? 2 : end == END_FALL || end == END_JUMP || end == END_CALL;
}

uint32_t flow_successor(const struct plan *plan, uint32_t block, enum outcome outcome)
{
    if (outcome >= flow_outcomes(plan, block))
        return NO_ID;
    enum block_end end = plan->graph->blocks.items[block].end;
    enum edge_kind kind = end == END_CALL                               ? EDGE_CALL
                          : end == END_JUMP || outcome == OUTCOME_TAKEN ? EDGE_JUMP
                                                                        : EDGE_FALL;
    return graph_successor(plan->graph, block, kind);
}

uint32_t flow_sure_successor(const struct plan *plan, uint32_t block)
{
    return flow_outcomes(plan, block) == 1 ? flow_successor(plan, block, OUTCOME_PLAIN) : NO_ID;
}

bool flow_dominates(const struct plan *plan, uint32_t through, uint32_t block,
                    const uint8_t *states, unsigned budget)
{
    uint32_t found[FLOW_SEARCH_MAX] = {block};
    unsigned count = 1;
    for (unsigned next = 0; next < count; next++) {
        if (flow_is_root(plan, found[next]))
            return false;
        const uint32_t *start = &plan->predecessors.start[found[next]];
        if (start[1] - start[0] > budget)
            return false;
        for (uint32_t index = start[0]; index < start[1]; index++) {
            uint32_t before = plan->predecessors.members[index];
            bool is_new = before != through && !(states && states[before] == STATE_NOT_COVERED);
            for (unsigned seen = 0; is_new && seen < count; seen++)
                is_new = found[seen] != before;
            if (is_new && count == budget)
                return false;
            if (is_new)
                found[count++] = before;
        }
    }
    return true;
}
