/* Working out, once for each side, the facts by which blocks and functions are compared. */
#include "match/build.h"

#include <string.h>

#include "base/hash.h"

/* Ends the search where fillers form a loop. */
enum {
    LONGEST_FILLER_CHAIN = 8
};

static uint32_t plain_successor(const struct graph *graph, uint32_t block)
{
    uint8_t end = graph->blocks.items[block].end;
    if (end != END_FALL && end != END_JUMP)
        return NO_ID;
    return graph_successor(graph, block, end == END_FALL ? EDGE_FALL : EDGE_JUMP);
}

/* Where a block of only nops or a jump leads. An entry or a tail call is more than layout. */
static uint32_t skip_filler(const struct build *build, uint32_t block)
{
    if (signature_of(build, block, EXACT) || starts_function(build, block))
        return NO_ID;
    struct edge edge = {plain_successor(build->graph, block), EDGE_JUMP};
    if (edge.to == NO_ID)
        return NO_ID;
    bool is_layout = block_of(build, block)->end == END_FALL || is_local_edge(build, block, &edge);
    return is_layout ? edge.to : NO_ID;
}

static uint32_t find_destination(const struct build *build, uint32_t block)
{
    uint32_t at = block;
    for (unsigned step = 0; step < LONGEST_FILLER_CHAIN; step++) {
        uint32_t next = skip_filler(build, at);
        if (next == NO_ID)
            return at;
        at = next;
    }
    return block;
}

static uint32_t find_callee(const struct build *build, uint32_t block)
{
    FOR_EDGES(edge, build->graph, block)
        if ((edge->kind == EDGE_CALL || edge->kind == EDGE_JUMP) &&
            !is_local_edge(build, block, edge))
            return block_of(build, edge->to)->function;
    return NO_ID;
}

static void study_references(struct build *build)
{
    const struct graph *graph = build->graph;
    ARRAY_FOR(reference, graph->references) {
        build->blocks[reference->block + 1].first_reference++;
        uint32_t used = reference->block;
        if (reference->kind == REFERENCE_OPERAND) {
            build->blocks[reference->block].mentions += reference->hash;
            used = build_named_block(build, reference);
        }
        if (used != NO_ID)
            build->functions[block_of(build, used)->function].is_used = true;
    }
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        build->blocks[block + 1].first_reference += build->blocks[block].first_reference;
}

static void study_blocks(struct build *build)
{
    const struct graph *graph = build->graph;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        struct block_facts *facts = &build->blocks[block];
        facts->destination = find_destination(build, block);
        facts->callee = find_callee(build, block);
        if (facts->callee == NO_ID)
            continue;
        build->functions[facts->callee].is_used = true;
        if ((graph->functions.items[facts->callee].flags & FUNCTION_IMPORT) &&
            block_of(build, block)->end != END_BRANCH) {
            const char *name = graph_function_name(graph, facts->callee);
            facts->mentions += (uint32_t)hash_text(name);
        }
    }
}

/* Sums do not depend on the order of the blocks, nor on which way round a branch is. */
static void study_functions(struct build *build)
{
    for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
        if (is_filler(build, block))
            continue;
        struct function_facts *facts = &build->functions[block_of(build, block)->function];
        uint64_t after[STRICTNESSES] = {0};
        FOR_EDGES(edge, build->graph, block) {
            if (!is_local_edge(build, block, edge))
                continue;
            after[EXACT] += signature_of(build, build->blocks[edge->to].destination, EXACT);
            after[LOOSE] += signature_of(build, build->blocks[edge->to].destination, LOOSE);
        }
        facts->shape[EXACT] += hash_mix(signature_of(build, block, EXACT), after[EXACT]);
        facts->shape[LOOSE] += hash_mix(signature_of(build, block, LOOSE), after[LOOSE]);
        if (build->blocks[block].mentions)
            facts->mentions +=
                hash_mix(signature_of(build, block, LOOSE), build->blocks[block].mentions);
        facts->weight += block_of(build, block)->instruction_count;
    }
}

/* A counting sort: the first visit counts, and the second, once there are members, fills. */
static void visit_local_edges(struct build *build)
{
    struct groups *groups = &build->predecessors;
    for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
        if (is_filler(build, block))
            continue;
        FOR_EDGES(edge, build->graph, block) {
            if (!is_local_edge(build, block, edge))
                continue;
            uint32_t to = build->blocks[edge->to].destination;
            if (groups->members)
                groups->members[groups->start[to + 1]++] = block;
            else
                groups->start[to + 2]++;
        }
    }
}

static struct error *group_predecessors(struct build *build)
{
    uint32_t count = build->graph->blocks.count;
    TRY(ALLOCATE(build->predecessors.start, count + 2UL));
    visit_local_edges(build);
    for (uint32_t block = 0; block < count; block++)
        build->predecessors.start[block + 2] += build->predecessors.start[block + 1];
    TRY(ALLOCATE(build->predecessors.members, build->predecessors.start[count + 1]));
    visit_local_edges(build);
    return NULL;
}

struct error *build_study(struct build *build)
{
    const struct graph *graph = build->graph;
    TRY(ALLOCATE(build->blocks, graph->blocks.count + 1UL));
    TRY(ALLOCATE(build->functions, graph->functions.count));
    TRY(graph_group_blocks(graph, &build->members));
    study_references(build);
    study_blocks(build);
    study_functions(build);
    return group_predecessors(build);
}

void build_free(struct build *build)
{
    free(build->blocks);
    free(build->functions);
    groups_free(&build->members);
    groups_free(&build->predecessors);
}

uint32_t build_successor(const struct build *build, uint32_t block, enum edge_kind kind)
{
    uint32_t next = graph_successor(build->graph, block, kind);
    return next == NO_ID ? NO_ID : build->blocks[next].destination;
}

uint32_t build_continuation(const struct build *build, uint32_t block)
{
    uint32_t next = plain_successor(build->graph, block);
    return next == NO_ID ? NO_ID : build->blocks[next].destination;
}

uint32_t build_named_block(const struct build *build, const struct reference *reference)
{
    const struct graph *graph = build->graph;
    if (reference->kind != REFERENCE_OPERAND || reference->hash ||
        reference->address > graph->blocks.items[graph->blocks.count - 1].address)
        return NO_ID;
    return graph_block_at(graph, reference->address);
}
