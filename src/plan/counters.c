/* Kruskal's algorithm, on a graph that has a node before and one after each block. */
#include "plan/counters.h"

#include <math.h>
#include <sys/param.h>

#include "plan/flow.h"

#define LOOP_ROUNDS 8.0F
#define FREQUENCY_MAX 1e6F

enum {
    /* Weights are sorted by their logarithm, in steps of a quarter. */
    RANKS = 256,
    RANK_OF_ONE = 128,
    RANKS_PER_DOUBLING = 4,
    NO_RANK = 0,
};

/* Edge 2 * N is the block of site N, and edge 2 * N + 1 the way on if its branch is not taken. */
struct forest {
    const struct plan *plan;
    uint8_t *ranks; /* for each edge */
};

/* Node 0 stands for all that lies beyond what the plan can follow. */
static uint32_t node_before(const struct plan *plan, uint32_t block)
{
    return block == NO_ID || (plan->traits[block] & (TRAIT_OPEN | TRAIT_PROBED)) != TRAIT_PROBED
               ? 0
               : 2 * plan->site_of[block] + 1;
}

static uint32_t node_after(const struct plan *plan, uint32_t block)
{
    return flow_outcomes(plan, block) ? 2 * plan->site_of[block] + 2 : 0;
}

static uint32_t find_root(uint32_t *parents, uint32_t node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

/* Returns false if the edge would close a circle. */
static bool join(uint32_t *parents, uint32_t first, uint32_t second)
{
    first = find_root(parents, first);
    second = find_root(parents, second);
    parents[MAX(first, second)] = MIN(first, second);
    return first != second;
}

static uint8_t rank_of(float weight)
{
    int exponent;
    float fraction = frexpf(weight, &exponent);
    int rank =
        RANK_OF_ONE + exponent * RANKS_PER_DOUBLING + (int)(fraction * 2 * RANKS_PER_DOUBLING);
    return (uint8_t)MAX(MIN(rank, RANKS - 1), NO_RANK + 1);
}

/* A guess, for one call of its function: branches split evenly, and loops go round a few times. */
static struct error *rank_edges(struct forest *forest, const uint8_t *costs, unsigned fall_cost)
{
    const struct plan *plan = forest->plan;
    const struct graph *graph = plan->graph;
    AUTO_FREE float *frequencies = NULL;
    AUTO_FREE bool *heads_loop = NULL;
    TRY(ALLOCATE(frequencies, graph->blocks.count));
    TRY(ALLOCATE(heads_loop, graph->blocks.count));
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        FOR_EDGES(edge, graph, id)
            heads_loop[edge->to] |= edge->kind == EDGE_JUMP && edge->to <= id;
    for (uint32_t index = 0; index < plan->sites.count; index++) {
        uint32_t id = plan->sites.items[index].block;
        float frequency = frequencies[id] > 0 ? frequencies[id] : 1;
        frequency = MIN(heads_loop[id] ? frequency * LOOP_ROUNDS : frequency, FREQUENCY_MAX);
        bool is_branch = graph->blocks.items[id].end == END_BRANCH;
        float share = !is_branch                                    ? frequency
                      : graph_successor(graph, id, EDGE_JUMP) <= id ? frequency / LOOP_ROUNDS
                                                                    : frequency / 2;
        FOR_EDGES(edge, graph, id)
            if (edge->kind != EDGE_CALL && edge->kind != EDGE_TABLE && edge->kind != EDGE_UNWIND)
                frequencies[edge->to] += share;
        forest->ranks[2 * (size_t)index] =
            costs ? rank_of(frequency * (float)costs[index]) : NO_RANK;
        forest->ranks[2 * (size_t)index + 1] =
            is_branch ? rank_of(share * (float)fall_cost) : NO_RANK;
    }
    return NULL;
}

static struct error *sort_edges(const struct forest *forest, id_array *edges)
{
    uint32_t count = 2 * forest->plan->sites.count, starts[RANKS] = {0};
    for (uint32_t edge = 0; edge < count; edge++)
        starts[forest->ranks[edge]]++;
    for (unsigned rank = RANKS - 1; rank > NO_RANK; rank--) {
        uint32_t size = starts[rank];
        starts[rank] = edges->count;
        edges->count += size;
    }
    TRY(ALLOCATE(edges->items, edges->count));
    for (uint32_t edge = 0; edge < count; edge++)
        if (forest->ranks[edge] != NO_RANK)
            edges->items[starts[forest->ranks[edge]]++] = edge;
    return NULL;
}

struct error *plan_choose_counters(struct plan *plan, const uint8_t *costs, unsigned fall_cost)
{
    AUTO_FREE uint32_t *parents = NULL;
    AUTO_FREE uint8_t *ranks = NULL;
    AUTO_FREE id_array edges = {0};
    uint32_t node_count = 2 * plan->sites.count + 1;
    TRY(ALLOCATE(parents, node_count));
    TRY(ALLOCATE(ranks, node_count));
    struct forest forest = {plan, ranks};
    TRY(rank_edges(&forest, costs, fall_cost));
    TRY(sort_edges(&forest, &edges));
    for (uint32_t node = 0; node < node_count; node++)
        parents[node] = node;
    /* A jump has no place for a counter. No two start at one node, so they form no circle. */
    ARRAY_FOR(site, plan->sites) {
        unsigned outcomes = flow_outcomes(plan, site->block);
        if (outcomes)
            join(parents, node_after(plan, site->block),
                 node_before(plan, flow_successor(plan, site->block, outcomes - 1)));
    }
    ARRAY_FOR(edge, edges) {
        struct site *site = &plan->sites.items[*edge / 2];
        uint32_t other = *edge % 2 ? flow_successor(plan, site->block, OUTCOME_PLAIN) : site->block;
        bool is_in_tree = join(parents, node_after(plan, site->block), node_before(plan, other));
        if (*edge % 2)
            site->counts_falls = !is_in_tree;
        else
            site->is_derived = is_in_tree;
    }
    return NULL;
}
