/* Hit mode: infers the blocks that have no probe from their neighbours. */
#include "plan/derive.h"

#include "plan/flow.h"

struct inference {
    const struct tally *tally;
    const struct plan *plan;
    uint8_t *states;
};

/* Whether a covered block is sure to have run to its end at least once. */
static bool ran_through(const struct inference *inference, uint32_t block)
{
    return inference->states[block] == STATE_COVERED && !inference->tally->has_unseen_stops &&
           inference->tally->corrections[block].unending <= 0;
}

/* What the block's own probe or its successor says of one outcome, without looking at the other. */
static enum block_state observe_outcome(const struct inference *inference, uint32_t block,
                                        enum outcome outcome)
{
    const uint64_t *hits = tally_hits_of(inference->tally, block);
    const struct site *site = plan_site_of(inference->plan, block);
    if (hits && site->condition != CONDITION_OTHER) {
        if (hits[outcome])
            return STATE_COVERED;
        if (!site_is_settled(site, hits))
            return STATE_NOT_COVERED;
    }
    uint32_t next = flow_successor(inference->plan, block, outcome);
    return next != NO_ID && inference->states[next] == STATE_NOT_COVERED ? STATE_NOT_COVERED
                                                                         : STATE_UNKNOWN;
}

static enum block_state infer_edge(const struct inference *inference, uint32_t from, uint32_t to)
{
    if (inference->states[from] == STATE_NOT_COVERED)
        return STATE_NOT_COVERED;
    unsigned outcomes = flow_outcomes(inference->plan, from);
    enum block_state result = STATE_UNKNOWN;
    for (unsigned outcome = 0; outcome < outcomes; outcome++) {
        if (flow_successor(inference->plan, from, outcome) != to)
            continue;
        bool is_only_way =
            outcomes == 1 || observe_outcome(inference, from, !outcome) == STATE_NOT_COVERED;
        if (is_only_way && ran_through(inference, from))
            return STATE_COVERED;
        result = observe_outcome(inference, from, outcome);
        if (result != STATE_NOT_COVERED)
            break;
    }
    return result;
}

static enum block_state infer_from_predecessors(const struct inference *inference, uint32_t block)
{
    const struct groups *predecessors = &inference->plan->predecessors;
    enum block_state result =
        flow_is_root(inference->plan, block) ? STATE_UNKNOWN : STATE_NOT_COVERED;
    for (uint32_t index = predecessors->start[block]; index < predecessors->start[block + 1];
         index++) {
        enum block_state edge = infer_edge(inference, predecessors->members[index], block);
        if (edge == STATE_COVERED)
            return edge;
        if (edge == STATE_UNKNOWN)
            result = edge;
    }
    return result;
}

static enum block_state infer_from_successors(const struct inference *inference, uint32_t block)
{
    unsigned outcomes = flow_outcomes(inference->plan, block);
    enum block_state result = outcomes ? STATE_NOT_COVERED : STATE_UNKNOWN;
    for (unsigned outcome = 0; outcome < outcomes; outcome++)
        if (observe_outcome(inference, block, outcome) != STATE_NOT_COVERED)
            result = STATE_UNKNOWN;
    FOR_EDGES(edge, inference->plan->graph, block)
        if (inference->states[edge->to] == STATE_COVERED &&
            flow_dominates(inference->plan, block, edge->to, inference->states, FLOW_SEARCH_MAX))
            return STATE_COVERED;
    return result;
}

static enum block_state observe_block(const struct tally *tally, uint32_t block)
{
    const uint64_t *hits = tally_hits_of(tally, block);
    if (tally->plan->traits[block] & TRAIT_EXCLUDED)
        return STATE_EXCLUDED;
    if (tally->plan->traits[block] & TRAIT_GUESSED)
        return STATE_UNKNOWN;
    if (tally->corrections[block].was_reached || (hits && (hits[0] || hits[1])))
        return STATE_COVERED;
    return hits || tally_sees_trap(tally, block) ? STATE_NOT_COVERED : STATE_UNKNOWN;
}

/* A block that was entered last, and left before its probe, looks as if it had not been entered. */
static void doubt_late_probes(const struct inference *inference)
{
    const struct plan *plan = inference->plan;
    for (uint32_t block = 0; block < plan->graph->blocks.count; block++) {
        if (inference->states[block] != STATE_COVERED)
            continue;
        FOR_EDGES(edge, plan->graph, block) {
            const struct site *site = plan_site_of(plan, edge->to);
            const struct block *next = &plan->graph->blocks.items[edge->to];
            bool is_late = site ? site->address != next->address : !(next->flags & BLOCK_NOPS);
            if (is_late && inference->states[edge->to] == STATE_NOT_COVERED)
                inference->states[edge->to] = STATE_UNKNOWN;
        }
    }
}

struct error *derive_hits(const struct tally *tally, struct module *module)
{
    struct inference inference = {tally, tally->plan, module->states};
    uint32_t block_count = tally->plan->graph->blocks.count;
    AUTO_FREE id_array open = {0};
    /* Last block first, because the plan implies most blocks by later ones. */
    for (uint32_t block = block_count; block-- > 0;) {
        module->states[block] = observe_block(tally, block);
        if (module->states[block] == STATE_UNKNOWN && !(tally->plan->traits[block] & TRAIT_GUESSED))
            TRY(ARRAY_PUSH(open, block));
    }
    for (uint32_t before = NO_ID; open.count < before;) {
        before = open.count;
        open.count = 0;
        for (uint32_t index = 0; index < before; index++) {
            uint32_t block = open.items[index];
            module->states[block] = infer_from_successors(&inference, block);
            if (module->states[block] == STATE_UNKNOWN)
                module->states[block] = infer_from_predecessors(&inference, block);
            if (module->states[block] == STATE_UNKNOWN)
                open.items[open.count++] = block;
        }
    }
    if (tally->has_unseen_stops)
        doubt_late_probes(&inference);
    for (uint32_t block = 0; block < block_count; block++)
        module->counts[block] = module->states[block] == STATE_COVERED;
    return NULL;
}
