/*
 * Weighing the evidence for each block. The earlier steps are generous, so that no way into real
 * code is missed. Here every block starts as a guess, and evidence spreads only forwards, as
 * control does: data that decodes and runs on into a function gains nothing from that function.
 */
#include "cfg/finder/anchors.h"
#include "cfg/finder/doubts.h"
#include "cfg/finder/frames.h"

enum {
    ROUND_LIMIT = 8,
    PADDING_LIMIT = 64,
};

struct weighing {
    const struct finder *finder;
    struct graph *graph;
    struct groups predecessors;
    uint8_t *doubts;
    unsigned flags;    /* for the blocks that are accepted now: none, and later BLOCK_INFERRED */
    id_array pending;  /* accepted blocks whose edges have not been followed */
    id_array deferred; /* blocks to accept once nothing more can be proven */
    uint32_t accepted_count;
};

static bool is_guessed(const struct weighing *weighing, uint32_t block)
{
    return block != NO_ID && (weighing->graph->blocks.items[block].flags & BLOCK_GUESSED);
}

static uint32_t block_at(const struct weighing *weighing, uint32_t position)
{
    return graph_block_at(weighing->graph, code_address(&weighing->finder->code, position));
}

static struct error *accept(struct weighing *weighing, uint32_t block, enum evidence evidence)
{
    if (evidence == EVIDENCE_GUESSED || !is_guessed(weighing, block))
        return NULL;
    if (evidence == EVIDENCE_INFERRED && !weighing->flags)
        return ARRAY_PUSH(weighing->deferred, block);
    uint16_t *flags = &weighing->graph->blocks.items[block].flags;
    *flags = (uint16_t)((*flags & ~BLOCK_GUESSED) | weighing->flags);
    weighing->accepted_count++;
    return ARRAY_PUSH(weighing->pending, block);
}

static uint32_t last_position(const struct weighing *weighing, const struct block *block)
{
    return code_position(&weighing->finder->code, block->address) + block->size - block->last_size;
}

/* Whether the block is the second of a pair such as `jz; jnz`, which control never gets past. */
static bool always_branches(const struct weighing *weighing, uint32_t id)
{
    const struct block *block = &weighing->graph->blocks.items[id];
    return graph_is_fallen_into(weighing->graph, id) && block->end == END_BRANCH &&
           block->instruction_count == 1 && block->condition < CONDITION_ZERO &&
           block[-1].end == END_BRANCH && block[-1].condition == (block->condition ^ 1);
}

static enum evidence weigh_fall(const struct weighing *weighing, uint32_t from, unsigned doubts)
{
    if (doubts & DOUBT_READ)
        return EVIDENCE_GUESSED;
    /* A branch may always be taken, and nops may be the padding after a call that never returns. */
    const struct block *source = &weighing->graph->blocks.items[from];
    bool is_sure = source->end == END_FALL && !(source->flags & BLOCK_NOPS);
    if (is_sure || !(doubts & DOUBT_LOOSE))
        return EVIDENCE_PROVEN;
    return doubts & (DOUBT_NAMED | DOUBT_FLAWED) || always_branches(weighing, from)
               ? EVIDENCE_GUESSED
               : EVIDENCE_PROVEN;
}

/* Assembly may put data after a call that it knows not to come back, although ucov does not. */
static enum evidence weigh_return(const struct weighing *weighing, uint32_t from, unsigned doubts)
{
    if (doubts & (DOUBT_NAMED | DOUBT_FLAWED))
        return EVIDENCE_GUESSED;
    if (!(doubts & DOUBT_LOOSE))
        return EVIDENCE_PROVEN;
    const struct block *call = &weighing->graph->blocks.items[from];
    uint32_t callee = graph_successor(weighing->graph, from, EDGE_CALL);
    unsigned of_callee = callee != NO_ID ? weighing->doubts[callee] : DOUBT_MAY_STOP;
    if (call->end == END_SYSTEM &&
        calls_system_call_is_known(weighing->finder, last_position(weighing, call)))
        of_callee = 0;
    return of_callee & DOUBT_SKIPS_DATA || (of_callee & DOUBT_MAY_STOP && doubts & DOUBT_NEAR_DATA)
               ? EVIDENCE_GUESSED
               : EVIDENCE_INFERRED;
}

/* Whether only padding parts the block from the one before it, or from a jump table. */
static bool adjoins_code(const struct weighing *weighing, uint32_t id)
{
    const struct code *code = &weighing->finder->code;
    const struct block *block = &weighing->graph->blocks.items[id];
    uint32_t start = code_position(code, block->address);
    uint32_t end = id ? code_position(code, block[-1].address) + block[-1].size : 0;
    return (code->marks[start - 1] & MARK_DATA) ||
           (id && start - end <= PADDING_LIMIT && code_skip_padding(code, end, start) == start);
}

/* A table without a range check may have been read past its end. */
static enum evidence weigh_table(const struct weighing *weighing, uint32_t from, uint32_t to)
{
    unsigned doubts = weighing->doubts[to];
    const struct indirect_jump *jump = tables_jump_at(
        weighing->finder, last_position(weighing, &weighing->graph->blocks.items[from]));
    if (doubts & (DOUBT_READ | DOUBT_FLAWED))
        return EVIDENCE_GUESSED;
    if (jump->state == JUMP_RESOLVED)
        return EVIDENCE_PROVEN;
    bool may_be_data =
        (doubts & DOUBT_NEAR_DATA) && ((doubts & DOUBT_NAMED) || !adjoins_code(weighing, to));
    return may_be_data ? EVIDENCE_GUESSED : EVIDENCE_INFERRED;
}

static enum evidence weigh_edge(const struct weighing *weighing, uint32_t from,
                                const struct edge *edge)
{
    unsigned doubts = weighing->doubts[edge->to];
    switch (edge->kind) {
    case EDGE_FALL:
        return weigh_fall(weighing, from, doubts);
    case EDGE_RESUME:
        return weigh_return(weighing, from, doubts);
    case EDGE_TABLE:
        return weigh_table(weighing, from, edge->to);
    default:
        return EVIDENCE_PROVEN;
    }
}

static struct error *follow_edges(struct weighing *weighing, uint32_t block)
{
    FOR_EDGES(edge, weighing->graph, block)
        if (is_guessed(weighing, edge->to))
            TRY(accept(weighing, edge->to, weigh_edge(weighing, block, edge)));
    return NULL;
}

static struct error *spread(struct weighing *weighing)
{
    while (weighing->pending.count)
        TRY(follow_edges(weighing, weighing->pending.items[--weighing->pending.count]));
    return NULL;
}

static struct error *accept_roots(struct weighing *weighing)
{
    ARRAY_FOR(root, weighing->finder->roots) {
        uint32_t block = block_at(weighing, root->position);
        unsigned doubts = block == NO_ID || root->is_certain ? 0 : weighing->doubts[block];
        if (!(doubts & DOUBT_FLAWED))
            TRY(accept(weighing, block, EVIDENCE_PROVEN));
    }
    for (uint32_t block = 0; block < weighing->graph->blocks.count; block++)
        if (weighing->graph->blocks.items[block].flags & BLOCK_LANDING_PAD)
            TRY(accept(weighing, block, EVIDENCE_PROVEN));
    return spread(weighing);
}

/*
 * In a function that the file states, and that is all instructions, two kinds of block need no
 * edge. One is dead code, which nothing names and so nothing reads. The other is a label of
 * computed goto, which a table names and no instruction does.
 */
static bool is_part_of_function(const struct weighing *weighing, uint32_t block)
{
    const struct finder *finder = weighing->finder;
    uint64_t address = weighing->graph->blocks.items[block].address;
    uint32_t position = code_position(&finder->code, address);
    if (weighing->doubts[block] & (DOUBT_LOOSE | DOUBT_READ) || sweep_names(finder, address) ||
        !(finder->code.marks[position] & MARK_SWEPT))
        return false;
    if (finder->code.marks[position] & MARK_POINTED_AT)
        return region_at(finder, position)->has_pointer_jump;
    return weighing->predecessors.start[block] == weighing->predecessors.start[block + 1];
}

/*
 * One byte of data is enough to pass for a `push`, and stand in for that of the function around it.
 * So this sign is believed only far from data, and at a place where a function could start.
 */
static bool makes_needed_frame(const struct weighing *weighing, uint32_t block)
{
    const struct graph *graph = weighing->graph;
    unsigned doubts = weighing->doubts[block];
    if (doubts & DOUBT_NEAR_DATA || (doubts & DOUBT_NAMED && graph_is_fallen_into(graph, block)))
        return false;
    return (code_may_start_function(&weighing->finder->code, graph->blocks.items[block].address) ||
            adjoins_code(weighing, block)) &&
           frames_is_needed(&weighing->finder->code, graph, block);
}

static struct error *infer(struct weighing *weighing, uint32_t block)
{
    if (weighing->doubts[block] & (DOUBT_FLAWED | DOUBT_READ))
        return NULL;
    if (is_part_of_function(weighing, block))
        return accept(weighing, block, EVIDENCE_INFERRED);
    enum anchor anchor = anchors_find(weighing->finder, weighing->graph, weighing->doubts, block);
    if (anchor == ANCHOR_FIRST || makes_needed_frame(weighing, block))
        return accept(weighing, block, EVIDENCE_INFERRED);
    return anchor == ANCHOR_LATER ? follow_edges(weighing, block) : NULL;
}

static struct error *accept_callbacks(struct weighing *weighing)
{
    ARRAY_FOR(callback, weighing->finder->callbacks) {
        uint32_t source = graph_block_containing(
            weighing->graph, code_address(&weighing->finder->code, callback->source));
        uint32_t target = block_at(weighing, callback->target);
        if (source != NO_ID && !is_guessed(weighing, source) && is_guessed(weighing, target) &&
            !(weighing->doubts[target] & (DOUBT_FLAWED | DOUBT_READ)))
            TRY(accept(weighing, target, EVIDENCE_INFERRED));
    }
    return spread(weighing);
}

/* Each function that is accepted makes anchors of the calls to it, so it takes a few rounds. */
static struct error *infer_all(struct weighing *weighing)
{
    weighing->flags = BLOCK_INFERRED;
    ARRAY_FOR(block, weighing->deferred)
        TRY(accept(weighing, *block, EVIDENCE_INFERRED));
    TRY(spread(weighing));
    for (uint32_t round = 0, before = NO_ID;
         round < ROUND_LIMIT && weighing->accepted_count != before; round++) {
        before = weighing->accepted_count;
        TRY(accept_callbacks(weighing));
        for (uint32_t block = 0; block < weighing->graph->blocks.count; block++)
            if (is_guessed(weighing, block))
                TRY(infer(weighing, block) ?: spread(weighing));
    }
    return NULL;
}

static void weighing_free(struct weighing *weighing)
{
    groups_free(&weighing->predecessors);
    free(weighing->doubts);
    free(weighing->pending.items);
    free(weighing->deferred.items);
}

struct error *evidence_weigh(const struct finder *finder, struct graph *graph)
{
    CLEANUP(weighing_free) struct weighing weighing = {.finder = finder, .graph = graph};
    TRY(graph_group_predecessors(graph, (1U << EDGE_KINDS) - 1, &weighing.predecessors));
    TRY(ALLOCATE(weighing.doubts, graph->blocks.count));
    TRY(doubts_find(finder, graph, &weighing.predecessors, weighing.doubts));
    ARRAY_FOR(block, graph->blocks)
        block->flags |= BLOCK_GUESSED;
    TRY(accept_roots(&weighing));
    TRY(infer_all(&weighing));
    ARRAY_FOR(block, graph->blocks)
        if (block->flags & BLOCK_GUESSED)
            blocks_forbid_probes(block, BLOCK_GUESSED);
    return NULL;
}
