/*
 * Count and trace mode: solves for the counts of blocks that have no probe. What enters a block
 * that is not open is the sum of its incoming edges, and what leaves a block is the sum of its
 * outcomes. Any such equation with one unknown term gives that term.
 */
#include "plan/derive.h"

#include <string.h>

#include "plan/flow.h"

struct solver {
    const struct tally *tally;
    const struct plan *plan;
    uint64_t *counts;
    uint64_t *flows[OUTCOMES]; /* how often each block was left by each outcome */
    /* Differences between counts mean nothing while threads are between two probes. */
    bool is_at_rest;
    uint32_t contradiction;
    uint32_t *queue; /* a ring that holds each block at most once */
    bool *is_queued;
    uint32_t first, length;
};

/* The terms on one side of an equation. */
struct sum {
    int64_t known;
    unsigned unknown_count;
    uint32_t unknown_block;
    enum outcome unknown_outcome;
};

static void enqueue(struct solver *solver, uint32_t block)
{
    if (block == NO_ID || solver->is_queued[block] || solver->plan->traits[block] & TRAIT_UNWATCHED)
        return;
    solver->is_queued[block] = true;
    solver
        ->queue[((uint64_t)solver->first + solver->length++) % solver->plan->graph->blocks.count] =
        block;
}

static void contradict(struct solver *solver, uint32_t block)
{
    if (solver->is_at_rest && solver->contradiction == NO_ID)
        solver->contradiction = block;
}

/* No true count comes near overflowing, but a target can write anything into its counters. */
static int64_t add(struct solver *solver, uint32_t block, int64_t left, int64_t right)
{
    if (__builtin_add_overflow(left, right, &left))
        contradict(solver, block);
    return left;
}

static int64_t count_less(struct solver *solver, uint32_t block, int64_t part)
{
    int64_t rest;
    if (__builtin_sub_overflow((int64_t)solver->counts[block], part, &rest))
        contradict(solver, block);
    return rest;
}

static void set_flow(struct solver *solver, uint32_t block, enum outcome outcome, int64_t value)
{
    if (value < 0) {
        contradict(solver, block);
    } else if (solver->flows[outcome][block] == COUNT_UNKNOWN) {
        solver->flows[outcome][block] = (uint64_t)value;
        enqueue(solver, block);
        enqueue(solver, flow_successor(solver->plan, block, outcome));
    }
}

static void set_count(struct solver *solver, uint32_t block, int64_t value)
{
    if (value < 0) {
        contradict(solver, block);
        return;
    }
    solver->counts[block] = (uint64_t)value;
    enqueue(solver, block);
    FOR_EDGES(edge, solver->plan->graph, block)
        if (flow_may_drop(solver->plan, block, edge))
            enqueue(solver, edge->to);
}

/* Adds a flow to the sum. If the sum is known to be zero, so is the flow. */
static void add_term(struct solver *solver, struct sum *sum, bool is_zero, uint32_t block,
                     enum outcome outcome)
{
    if (is_zero)
        set_flow(solver, block, outcome, 0);
    if (solver->flows[outcome][block] != COUNT_UNKNOWN) {
        sum->known = add(solver, block, sum->known, (int64_t)solver->flows[outcome][block]);
    } else {
        sum->unknown_count++;
        sum->unknown_block = block;
        sum->unknown_outcome = outcome;
    }
}

/* Applies: the block's count equals `sum`. */
static void solve_equation(struct solver *solver, uint32_t block, const struct sum *sum)
{
    if (solver->counts[block] == COUNT_UNKNOWN) {
        if (sum->unknown_count == 0)
            set_count(solver, block, sum->known);
        return;
    }
    int64_t rest = count_less(solver, block, sum->known);
    if (sum->unknown_count == 0 && rest != 0)
        contradict(solver, block);
    else if (sum->unknown_count == 1 && solver->is_at_rest)
        set_flow(solver, sum->unknown_block, sum->unknown_outcome, rest);
}

static void solve_entries(struct solver *solver, uint32_t block)
{
    const struct plan *plan = solver->plan;
    const uint32_t *start = &plan->predecessors.start[block];
    struct sum sum = {.known = solver->tally->corrections[block].dropped_in};
    bool may_enter_unseen = flow_is_root(plan, block);
    for (uint32_t index = start[0]; index < start[1]; index++) {
        uint32_t before = plan->predecessors.members[index];
        if (index > start[0] && before == plan->predecessors.members[index - 1])
            continue;
        for (unsigned outcome = 0; outcome < OUTCOMES; outcome++)
            if (flow_successor(plan, before, outcome) == block)
                add_term(solver, &sum, solver->counts[block] == 0, before, outcome);
        FOR_EDGES(edge, plan->graph, before)
            if (edge->to == block && flow_may_drop(plan, before, edge))
                may_enter_unseen |= solver->counts[before] != 0;
    }
    /* A return site whose probe fired may belong to a call made before tracing began. */
    bool is_measured_open = plan->traits[block] & TRAIT_OPEN && tally_hits_of(solver->tally, block);
    if (!may_enter_unseen && !is_measured_open)
        solve_equation(solver, block, &sum);
}

static void solve_exits(struct solver *solver, uint32_t block)
{
    unsigned outcomes = flow_outcomes(solver->plan, block);
    struct sum sum = {.known = solver->tally->corrections[block].unending};
    bool is_counted = solver->counts[block] != COUNT_UNKNOWN;
    if (outcomes == 1 && is_counted)
        set_flow(solver, block, OUTCOME_PLAIN, count_less(solver, block, sum.known));
    bool never_ends = is_counted && (int64_t)solver->counts[block] == sum.known;
    for (unsigned outcome = 0; outcome < outcomes; outcome++)
        add_term(solver, &sum, never_ends, block, outcome);
    if (outcomes)
        solve_equation(solver, block, &sum);
}

static void take_measurements(struct solver *solver)
{
    for (uint32_t block = 0; block < solver->plan->graph->blocks.count; block++)
        if (tally_sees_trap(solver->tally, block))
            set_count(solver, block, solver->tally->corrections[block].unending);
    ARRAY_FOR(site, solver->plan->sites) {
        const uint64_t *hits = tally_hits_of(solver->tally, site->block);
        if (site->counts_falls && (hits || site->is_derived))
            set_flow(solver, site->block, OUTCOME_PLAIN,
                     (int64_t)solver->tally->falls[site - solver->plan->sites.items]);
        if (!hits)
            continue;
        int64_t plain = (int64_t)hits[OUTCOME_PLAIN], taken = (int64_t)hits[OUTCOME_TAKEN];
        set_count(solver, site->block,
                  add(solver, site->block, add(solver, site->block, plain, taken),
                      solver->tally->corrections[site->block].unseen));
        if (site->condition != CONDITION_OTHER) {
            set_flow(solver, site->block, OUTCOME_PLAIN, plain);
            set_flow(solver, site->block, OUTCOME_TAKEN, taken);
        }
    }
}

/* A thread that still runs may not have reached a block that was derived for it. */
static void write_result(const struct solver *solver, uint32_t block, uint32_t running,
                         struct module *module)
{
    uint64_t count = solver->counts[block];
    enum block_state state = count ? STATE_COVERED : STATE_NOT_COVERED;
    if (solver->plan->traits[block] & TRAIT_EXCLUDED) {
        state = STATE_EXCLUDED;
    } else if (solver->plan->traits[block] & TRAIT_GUESSED) {
        state = STATE_UNKNOWN;
    } else if (count == COUNT_UNKNOWN) {
        count = solver->tally->corrections[block].was_reached;
        state = count ? STATE_AT_LEAST : STATE_UNKNOWN;
    } else if (count && running && !tally_hits_of(solver->tally, block)) {
        state = count > running ? STATE_AT_LEAST : STATE_UNKNOWN;
        count -= running;
    }
    module->states[block] = state;
    module->counts[block] = state_is_covered(state) ? count : 0;
    if (solver->plan->graph->blocks.items[block].end != END_BRANCH || state == STATE_NOT_COVERED)
        module->taken[block] = module->not_taken[block] = 0;
}

struct error *derive_counts(const struct tally *tally, uint32_t running, struct module *module,
                            uint32_t *contradiction)
{
    uint32_t block_count = tally->plan->graph->blocks.count;
    AUTO_FREE uint32_t *queue = NULL;
    AUTO_FREE bool *is_queued = NULL;
    TRY(ALLOCATE(queue, block_count));
    TRY(ALLOCATE(is_queued, block_count));
    struct solver solver = {
        .tally = tally,
        .plan = tally->plan,
        .counts = module->counts,
        .flows = {module->not_taken, module->taken},
        .is_at_rest = running == 0,
        .contradiction = NO_ID,
        .queue = queue,
        .is_queued = is_queued,
    };
    for (uint32_t block = 0; block < block_count; block++) {
        module->counts[block] = module->taken[block] = module->not_taken[block] = COUNT_UNKNOWN;
        enqueue(&solver, block);
    }
    take_measurements(&solver);

    while (solver.length) {
        uint32_t block = queue[solver.first];
        solver.first = (solver.first + 1) % block_count;
        solver.length--;
        is_queued[block] = false;
        solve_entries(&solver, block);
        solve_exits(&solver, block);
    }
    for (uint32_t block = 0; block < block_count; block++)
        write_result(&solver, block, running, module);
    *contradiction = solver.contradiction;
    return NULL;
}
