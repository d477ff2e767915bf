/* Dominators of the uncovered blocks, with all covered blocks taken together as the root. */
#include "fuzz/frontier.h"

#define ALL_EDGES ((1U << EDGE_KINDS) - 1)

struct search {
    const struct module *module;
    struct groups predecessors;
    id_array order; /* the uncovered blocks that can be reached, each after its successors */
    uint32_t *rank; /* for each block: its place in `order` plus one, or 0; the root's is NO_ID */
    uint32_t
        *parent; /* by place: the rank of the immediate dominator, or 0 while it is not known */
};

struct visit {
    uint32_t block, edge;
};

static void release(struct search *search)
{
    groups_free(&search->predecessors);
    free(search->order.items);
    free(search->rank);
    free(search->parent);
}

static struct error *order_from(struct search *search, uint32_t covered)
{
    const struct graph *graph = search->module->graph;
    AUTO_FREE ARRAY(struct visit) stack = {0};
    TRY(ARRAY_PUSH(stack, (struct visit){covered, graph->blocks.items[covered].first_edge}));
    while (stack.count) {
        struct visit *visit = &stack.items[stack.count - 1];
        if (visit->edge < graph_edges_end(graph, visit->block)) {
            uint32_t next = graph->edges.items[visit->edge++].to;
            if (search->rank[next])
                continue;
            search->rank[next] = NO_ID;
            TRY(ARRAY_PUSH(stack, (struct visit){next, graph->blocks.items[next].first_edge}));
        } else if (--stack.count) {
            TRY(ARRAY_PUSH(search->order, visit->block));
            search->rank[visit->block] = search->order.count;
        }
    }
    return NULL;
}

static uint32_t common_dominator(const struct search *search, uint32_t left, uint32_t right)
{
    while (left != right) {
        if (left < right)
            left = search->parent[left - 1];
        else
            right = search->parent[right - 1];
    }
    return left;
}

/* One round of the iteration of Cooper, Harvey and Kennedy. Says whether anything changed. */
static bool refine(struct search *search)
{
    bool has_changed = false;
    for (uint32_t place = search->order.count; place-- > 0;) {
        const uint32_t *start = &search->predecessors.start[search->order.items[place]];
        uint32_t parent = 0;
        for (uint32_t index = start[0]; index < start[1]; index++) {
            uint32_t rank = search->rank[search->predecessors.members[index]];
            if (rank == NO_ID || (rank && search->parent[rank - 1]))
                parent = parent ? common_dominator(search, parent, rank) : rank;
        }
        has_changed |= search->parent[place] != parent;
        search->parent[place] = parent;
    }
    return has_changed;
}

static uint32_t find_branch(const struct search *search, uint32_t target)
{
    const struct module *module = search->module;
    for (uint32_t index = search->predecessors.start[target];
         index < search->predecessors.start[target + 1]; index++) {
        uint32_t before = search->predecessors.members[index];
        enum block_end end = module->graph->blocks.items[before].end;
        if (state_is_covered(module->states[before]) &&
            (end == END_BRANCH || end == END_INDIRECT_JUMP))
            return before;
    }
    return NO_ID;
}

static struct error *search_module(const struct recording *recording, uint32_t id,
                                   frontier_array *frontier)
{
    const struct module *module = &recording->modules.items[id];
    uint32_t block_count = module->graph->blocks.count;
    CLEANUP(release) struct search search = {.module = module};
    TRY(graph_group_predecessors(module->graph, ALL_EDGES, &search.predecessors));
    TRY(ALLOCATE(search.rank, block_count));
    for (uint32_t block = 0; block < block_count; block++)
        search.rank[block] = module->states[block] == STATE_NOT_COVERED ? 0 : NO_ID;
    for (uint32_t block = 0; block < block_count; block++)
        if (state_is_covered(module->states[block]))
            TRY(order_from(&search, block));
    TRY(ALLOCATE(search.parent, search.order.count));
    while (refine(&search))
        continue;

    AUTO_FREE uint32_t *guarded = NULL;
    TRY(ALLOCATE(guarded, search.order.count));
    for (uint32_t place = 0; place < search.order.count; place++) {
        uint32_t target = search.order.items[place], branch = find_branch(&search, target);
        guarded[place]++;
        if (search.parent[place] != NO_ID)
            guarded[search.parent[place] - 1] += guarded[place];
        else if (branch != NO_ID)
            TRY(ARRAY_PUSH(*frontier, (struct frontier_entry){id, branch, target, guarded[place]}));
    }
    return NULL;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct frontier_entry *left = left_entry, *right = right_entry;
    return COMPARE(right->guarded, left->guarded)
               ?: COMPARE(left->module, right->module) ?: COMPARE(left->target, right->target);
}

struct error *frontier_find(const struct recording *recording, frontier_array *frontier)
{
    for (uint32_t id = 0; id < recording->modules.count; id++)
        TRY(search_module(recording, id, frontier));
    ARRAY_SORT(*frontier, compare_entries);
    return NULL;
}
