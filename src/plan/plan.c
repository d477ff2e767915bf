/* Chooses the blocks that get a probe, and the instruction in each. */
#include "plan/plan.h"

#include "plan/flow.h"

enum {
    /* How far the search for a dominator looks. Larger budgets spare few more probes. */
    IMPLICATION_BUDGET = 12,
    /* The longest run of blocks without a probe that is followed to a probed one. */
    LEAD_IN_MAX_LENGTH = 16,
};

static const struct block *block_of(const struct plan *plan, uint32_t block)
{
    return &plan->graph->blocks.items[block];
}

static bool shows_direction(const struct block *block)
{
    return block->end == END_BRANCH && block->flags & BLOCK_END_EMULATED &&
           block->condition != CONDITION_OTHER;
}

static bool can_probe(const struct plan *plan, uint32_t block)
{
    return !(plan->traits[block] & TRAIT_EXCLUDED) && block_of(plan, block)->first_safe != NO_ID;
}

static bool has(const struct plan *plan, uint32_t block, enum block_trait traits)
{
    return plan->traits[block] & traits;
}

/* Probes `block`, or else the first block that can be probed of those that must follow it. */
static void probe_at_or_after(struct plan *plan, uint32_t block)
{
    for (unsigned length = 0; block != NO_ID && length < LEAD_IN_MAX_LENGTH; length++) {
        if (can_probe(plan, block)) {
            plan->traits[block] |= TRAIT_PROBED;
            return;
        }
        block = flow_sure_successor(plan, block);
    }
}

/*
 * Hit mode. A block that ends in a jump or branch, and through which alone its successors are
 * reached, ran exactly if one of them ran or a thread stopped inside it.
 */
static bool is_implied(const struct plan *plan, uint32_t block)
{
    unsigned outcomes = flow_outcomes(plan, block);
    if (!outcomes || block_of(plan, block)->end == END_CALL)
        return false;
    for (unsigned outcome = 0; outcome < outcomes; outcome++) {
        uint32_t next = flow_successor(plan, block, outcome);
        /* An earlier one must have a probe, which rules out blocks that imply each other. */
        if (next == NO_ID || (next <= block && !has(plan, next, TRAIT_PROBED)) ||
            !can_probe(plan, next) || !flow_dominates(plan, block, next, NULL, IMPLICATION_BUDGET))
            return false;
    }
    return true;
}

/* Blocks that must follow each other in a circle would be neither counted nor traced. */
static struct error *probe_endless_loops(struct plan *plan)
{
    AUTO_FREE uint32_t *walk_of = NULL;
    TRY(ALLOCATE(walk_of, plan->graph->blocks.count));
    for (uint32_t start = 0; start < plan->graph->blocks.count; start++) {
        uint32_t block = start;
        while (block != NO_ID && !walk_of[block] && !has(plan, block, TRAIT_PROBED)) {
            walk_of[block] = start + 1;
            block = flow_sure_successor(plan, block);
        }
        if (block != NO_ID && walk_of[block] == start + 1)
            probe_at_or_after(plan, block);
    }
    return NULL;
}

/*
 * Count and trace mode. From a known block the path is fixed up to the next branch or indirect
 * transfer, so probes are needed only on branches and where control arrives unseen.
 */
static struct error *probe_decisions(struct plan *plan)
{
    for (uint32_t id = 0; id < plan->graph->blocks.count; id++) {
        const struct block *block = block_of(plan, id);
        if (has(plan, id, TRAIT_UNWATCHED))
            continue;
        if (has(plan, id, TRAIT_OPEN) || shows_direction(block))
            probe_at_or_after(plan, id);
        if (block->end == END_BRANCH && !shows_direction(block)) {
            probe_at_or_after(plan, flow_successor(plan, id, OUTCOME_PLAIN));
            probe_at_or_after(plan, flow_successor(plan, id, OUTCOME_TAKEN));
        }
    }
    return probe_endless_loops(plan);
}

static struct error *choose_blocks(struct plan *plan, enum plan_style style)
{
    if (style == PLAN_SPARSE && plan->mode != MODE_HIT)
        return probe_decisions(plan);
    for (uint32_t id = 0; id < plan->graph->blocks.count; id++) {
        bool takes_breakpoint =
            style == PLAN_FIRST && !has(plan, id, TRAIT_EXCLUDED) &&
            !(block_of(plan, id)->flags & (BLOCK_HIDDEN_START | BLOCK_UNTOUCHABLE));
        bool is_moved = style == PLAN_MOVED && !has(plan, id, TRAIT_EXCLUDED) &&
                        !(block_of(plan, id)->flags & BLOCK_UNTOUCHABLE);
        if (takes_breakpoint || is_moved ||
            (can_probe(plan, id) && !(style == PLAN_SPARSE && is_implied(plan, id))))
            plan->traits[id] |= TRAIT_PROBED;
    }
    return NULL;
}

/* The outcomes of a branch that lead to a block that takes no probe. */
static uint8_t blind_outcomes(const struct plan *plan, uint32_t block)
{
    uint8_t outcomes = 0;
    for (unsigned outcome = 0; outcome < OUTCOMES; outcome++) {
        uint32_t next = flow_successor(plan, block, outcome);
        if (next != NO_ID && !has(plan, next, TRAIT_UNWATCHED) && !can_probe(plan, next))
            outcomes |= 1U << outcome;
    }
    return outcomes;
}

static struct site place_site(const struct plan *plan, uint32_t id, enum plan_style style)
{
    const struct block *block = block_of(plan, id);
    struct site site = {.address = block->address, .block = id, .condition = CONDITION_OTHER};
    if (style == PLAN_MOVED)
        return site;
    bool wants_cheapest = style == PLAN_SPARSE || style == PLAN_DENSE;
    if (shows_direction(block) && (wants_cheapest || plan->mode != MODE_HIT))
        site.awaited = blind_outcomes(plan, id);

    uint32_t offset = block->first_safe;
    bool reads_branches = style == PLAN_DENSE || (style == PLAN_SPARSE && plan->mode != MODE_HIT);
    if (shows_direction(block) && (site.awaited || reads_branches)) {
        offset = block->size - block->last_size;
        site.condition = block->condition;
    } else if (wants_cheapest && block->first_emulated != NO_ID) {
        offset = block->first_emulated;
    } else if (style == PLAN_FIRST && !(block->flags & BLOCK_HIDDEN_START)) {
        offset = 0;
    }
    site.address = block->address + offset;
    site.is_emulated = site.condition != CONDITION_OTHER || offset == block->first_emulated;
    return site;
}

/* The first probed block that must follow `block`, or NO_ID. */
static uint32_t next_probed(const struct plan *plan, uint32_t block)
{
    for (unsigned length = 0; block != NO_ID && length < LEAD_IN_MAX_LENGTH; length++) {
        if (has(plan, block, TRAIT_PROBED | TRAIT_UNWATCHED))
            return has(plan, block, TRAIT_PROBED) ? block : NO_ID;
        block = flow_sure_successor(plan, block);
    }
    return NO_ID;
}

static struct error *find_lead_ins(struct plan *plan)
{
    AUTO_FREE struct map ambiguous = {0};
    for (uint32_t id = 0; id < plan->graph->blocks.count; id++) {
        if (!has(plan, id, TRAIT_OPEN) || has(plan, id, TRAIT_PROBED))
            continue;
        uint32_t probed = next_probed(plan, id);
        if (probed == NO_ID || has(plan, probed, TRAIT_OPEN) ||
            map_get(&ambiguous, probed) != NO_ID)
            continue;
        if (map_get(&plan->lead_ins, probed) == NO_ID) {
            TRY(map_put(&plan->lead_ins, probed, id));
        } else {
            map_remove(&plan->lead_ins, probed);
            TRY(map_put(&ambiguous, probed, id));
        }
    }
    return NULL;
}

static struct error *add_sites(struct plan *plan, enum plan_style style)
{
    const struct graph *graph = plan->graph;
    TRY(choose_blocks(plan, style));
    TRY(ALLOCATE(plan->site_of, graph->blocks.count));
    TRY(ARRAY_RESERVE(plan->sites, graph->blocks.count));
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        plan->site_of[id] = has(plan, id, TRAIT_PROBED) ? plan->sites.count : NO_ID;
        if (has(plan, id, TRAIT_PROBED))
            TRY(ARRAY_PUSH(plan->sites, place_site(plan, id, style)));
    }
    return NULL;
}

struct error *plan_new(const struct graph *graph, enum mode mode, enum plan_style style,
                       const bool *excluded_functions, struct plan **result)
{
    AUTO(plan) plan = NULL;
    TRY(ALLOCATE(plan, 1));
    plan->graph = graph;
    plan->mode = mode;
    TRY(flow_classify(plan, excluded_functions));
    TRY(add_sites(plan, style));
    if (mode == MODE_TRACE)
        TRY(find_lead_ins(plan));
    *result = TAKE(plan);
    return NULL;
}

struct error *plan_new_moved(const struct plan *model, struct plan **result)
{
    AUTO(plan) plan = NULL;
    TRY(ALLOCATE(plan, 1));
    *plan = (struct plan){.graph = model->graph,
                          .mode = model->mode,
                          .predecessors = model->predecessors,
                          .borrows_predecessors = true};
    TRY(ALLOCATE(plan->traits, plan->graph->blocks.count));
    for (uint32_t id = 0; id < plan->graph->blocks.count; id++)
        plan->traits[id] = model->traits[id] & (uint8_t)~TRAIT_PROBED;
    TRY(add_sites(plan, PLAN_MOVED));
    *result = TAKE(plan);
    return NULL;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    free(plan->sites.items);
    free(plan->site_of);
    free(plan->traits);
    if (!plan->borrows_predecessors)
        groups_free(&plan->predecessors);
    map_free(&plan->lead_ins);
    free(plan);
}

uint32_t plan_site_at(const struct plan *plan, uint64_t address)
{
    uint32_t block = graph_block_containing(plan->graph, address);
    /* A block that starts inside an instruction may hide the one that holds the site. */
    for (uint32_t back = 0; block != NO_ID && back <= block && back < 4; back++) {
        const struct site *site = plan_site_of(plan, block - back);
        if (site && site->address == address)
            return plan->site_of[block - back];
    }
    return NO_ID;
}
