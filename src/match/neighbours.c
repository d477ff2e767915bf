/* Which neighbour of a block corresponds to which neighbour of its partner. */
#include "arch/normalise.h"
#include "match/matcher.h"

/* Less than what clearly different successors tell: a condition may be the very thing edited. */
enum {
    CONDITION_VOTE = 25
};

static struct id_pair successors_of(const struct matcher *matcher, struct id_pair blocks,
                                    enum edge_kind before, enum edge_kind after)
{
    return (struct id_pair){{build_successor(&matcher->builds[BEFORE], blocks.of[BEFORE], before),
                             build_successor(&matcher->builds[AFTER], blocks.of[AFTER], after)}};
}

static bool is_whole(struct id_pair blocks)
{
    return blocks.of[BEFORE] != NO_ID && blocks.of[AFTER] != NO_ID;
}

static int fit_of(const struct matcher *matcher, struct id_pair blocks)
{
    if (!is_whole(blocks))
        return 0;
    if (are_partners(matcher, blocks))
        return 120;
    int fit = (int)block_similarity(matcher, blocks);
    if (fit < 100)
        fit = fit * 2 / 3;
    else if (signature_of(&matcher->builds[BEFORE], blocks.of[BEFORE], EXACT) !=
             signature_of(&matcher->builds[AFTER], blocks.of[AFTER], EXACT))
        fit = 90;
    return are_single(matcher, blocks) ? fit : fit * 3 / 4;
}

static bool is_perfect_fit(const struct matcher *matcher, struct id_pair blocks)
{
    return is_whole(blocks) && (are_partners(matcher, blocks) ||
                                (are_single(matcher, blocks) &&
                                 block_content(matcher, BEFORE, blocks.of[BEFORE], EXACT) ==
                                     block_content(matcher, AFTER, blocks.of[AFTER], EXACT)));
}

/* Positive if the branches go the same way round, negative if not, and 0 if nothing tells. */
static int lean_of(const struct matcher *matcher, struct id_pair blocks,
                   const struct id_pair straight[2], const struct id_pair crossed[2])
{
    uint8_t before = block_of(&matcher->builds[BEFORE], blocks.of[BEFORE])->condition;
    uint8_t after = block_of(&matcher->builds[AFTER], blocks.of[AFTER])->condition;
    if (before == after && is_perfect_fit(matcher, straight[0]) &&
        is_perfect_fit(matcher, straight[1]))
        return 1;
    int lean = fit_of(matcher, straight[0]) + fit_of(matcher, straight[1]) -
               fit_of(matcher, crossed[0]) - fit_of(matcher, crossed[1]);
    if (before == after)
        return lean + CONDITION_VOTE;
    return conditions_are_inverse(before, after) ? lean - CONDITION_VOTE : lean;
}

static void visit_branches(struct matcher *matcher, struct id_pair blocks, pair_visitor *visit,
                           void *context)
{
    struct id_pair straight[] = {successors_of(matcher, blocks, EDGE_FALL, EDGE_FALL),
                                 successors_of(matcher, blocks, EDGE_JUMP, EDGE_JUMP)};
    struct id_pair crossed[] = {{{straight[0].of[BEFORE], straight[1].of[AFTER]}},
                                {{straight[1].of[BEFORE], straight[0].of[AFTER]}}};
    int lean = lean_of(matcher, blocks, straight, crossed);
    for (unsigned way = 0; way < 2 && lean; way++) {
        struct id_pair next = lean > 0 ? straight[way] : crossed[way];
        if (is_whole(next))
            visit(matcher, next, context);
    }
}

static uint32_t edge_destination(const struct build *build, uint32_t edge)
{
    return build->blocks[build->graph->edges.items[edge].to].destination;
}

/* Walks both tables in step. A target that has its partner in the other table sets the step. */
static void visit_tables(struct matcher *matcher, struct id_pair blocks, pair_visitor *visit,
                         void *context)
{
    const struct build *before = &matcher->builds[BEFORE], *after = &matcher->builds[AFTER];
    uint32_t first = block_of(after, blocks.of[AFTER])->first_edge;
    uint32_t end = graph_edges_end(after->graph, blocks.of[AFTER]);
    for (uint32_t edge = first; edge < end; edge++)
        matcher->table_places[edge_destination(after, edge)] = edge;
    uint32_t place = first;
    FOR_EDGES(edge, before->graph, blocks.of[BEFORE]) {
        uint32_t target = before->blocks[edge->to].destination;
        uint32_t partner = before->block_partners[target];
        bool is_in_step = place < end && edge_destination(after, place) == partner;
        if (partner != NO_ID && !is_in_step) {
            uint32_t found = matcher->table_places[partner];
            if (found >= first && found < end && edge_destination(after, found) == partner)
                place = found;
        }
        if (place < end)
            visit(matcher, (struct id_pair){{target, edge_destination(after, place++)}}, context);
    }
}

/* Where control goes on when the block neither decides nor stops. */
static uint32_t next_of(const struct build *build, uint32_t block)
{
    uint32_t next = build_continuation(build, block);
    return next != NO_ID ? next : build_successor(build, block, EDGE_RESUME);
}

void visit_successors(struct matcher *matcher, struct id_pair blocks, pair_visitor *visit,
                      void *context)
{
    const struct build *before = &matcher->builds[BEFORE], *after = &matcher->builds[AFTER];
    uint8_t end = block_of(before, blocks.of[BEFORE])->end;
    bool is_same_end = end == block_of(after, blocks.of[AFTER])->end;
    if (end == END_BRANCH && is_same_end) {
        visit_branches(matcher, blocks, visit, context);
    } else if (end == END_INDIRECT_JUMP && is_same_end) {
        visit_tables(matcher, blocks, visit, context);
    } else {
        struct id_pair nexts[] = {
            {{next_of(before, blocks.of[BEFORE]), next_of(after, blocks.of[AFTER])}},
            successors_of(matcher, blocks, EDGE_CALL, EDGE_CALL),
            successors_of(matcher, blocks, EDGE_UNWIND, EDGE_UNWIND),
        };
        for (unsigned index = 0; index < LENGTH_OF(nexts); index++)
            if (is_whole(nexts[index]))
                visit(matcher, nexts[index], context);
    }
}

/* Predecessors have no roles, so only content can tell them apart, unless there is just one. */
void visit_predecessors(struct matcher *matcher, struct id_pair blocks, pair_visitor *visit,
                        void *context)
{
    struct id_pair last = {{NO_ID, NO_ID}};
    uint32_t counts[SIDES] = {0};
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        FOR_GROUP(predecessor, build->predecessors, blocks.of[side]) {
            if (is_single(build, *predecessor)) {
                last.of[side] = *predecessor;
                counts[side]++;
            }
        }
        if (!counts[side])
            return;
    }
    if (counts[BEFORE] == 1 && counts[AFTER] == 1) {
        visit(matcher, last, context);
        return;
    }
    match_keys_reset(&matcher->key_table, counts[BEFORE]);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        FOR_GROUP(predecessor, build->predecessors, blocks.of[side])
            if (is_single(build, *predecessor))
                match_keys_add(&matcher->key_table, side,
                               block_content(matcher, side, *predecessor, LOOSE), *predecessor);
    }
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry))
            visit(matcher, entry_pair(entry), context);
}

static void mark_partner(const struct build *build, enum side side, uint32_t block, bool *marks)
{
    uint32_t partner = build->block_partners[block];
    if (partner != NO_ID)
        marks[side == BEFORE ? block : partner] = true;
}

/* Puts on the frontier every pair that has a neighbour without a partner. */
void queue_borders(struct matcher *matcher)
{
    const struct build *before = &matcher->builds[BEFORE];
    AUTO_FREE bool *marks = NULL;
    matcher_note(matcher, ALLOCATE(marks, before->graph->blocks.count));
    if (!marks)
        return;
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
            if (!is_single(build, block))
                continue;
            FOR_GROUP(predecessor, build->predecessors, block)
                mark_partner(build, side, *predecessor, marks);
            FOR_EDGES(edge, build->graph, block)
                if (is_local_edge(build, block, edge))
                    mark_partner(build, side, build->blocks[edge->to].destination, marks);
        }
    }
    for (uint32_t block = 0; block < before->graph->blocks.count; block++)
        if (marks[block])
            matcher_note(matcher,
                         ARRAY_PUSH(matcher->frontier,
                                    (struct id_pair){{block, before->block_partners[block]}}));
}
