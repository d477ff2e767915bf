/* Pairing blocks whose instructions differ, by their similarity and their place. */
#include "match/matcher.h"

enum {
    /* What agreeing surroundings add to the similarity of two blocks in the same place. */
    SAME_SUCCESSORS_BONUS = 30,
    SAME_PREDECESSORS_BONUS = 15,
    SAME_LINE_BONUS = 15,
};

/* The same number for a block and its partner, and another for every other block. */
static uint64_t block_identity(const struct matcher *matcher, enum side side, uint32_t block)
{
    uint32_t partner = matcher->builds[side].block_partners[block];
    if (partner == NO_ID)
        return hash_mix(1 + side, block);
    return hash_mix(0, side == BEFORE ? block : partner);
}

static unsigned surroundings_bonus(const struct matcher *matcher, struct id_pair blocks)
{
    uint64_t ahead[SIDES] = {0}, behind[SIDES] = {0};
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        uint32_t block = blocks.of[side];
        FOR_EDGES(edge, build->graph, block) {
            uint32_t next = build->blocks[edge->to].destination;
            if (is_local_edge(build, block, edge) && next != block)
                ahead[side] += block_identity(matcher, side, next);
        }
        FOR_GROUP(predecessor, build->predecessors, block)
            if (*predecessor != block)
                behind[side] += block_identity(matcher, side, *predecessor);
    }
    unsigned bonus = behind[BEFORE] == behind[AFTER] ? SAME_PREDECESSORS_BONUS : 0;
    if (ahead[BEFORE] == ahead[AFTER])
        bonus += ahead[BEFORE] ? SAME_SUCCESSORS_BONUS : SAME_SUCCESSORS_BONUS / 2;
    uint32_t line = matcher->lines[BEFORE] ? matcher->lines[BEFORE][blocks.of[BEFORE]] : 0;
    if (line && line == matcher->lines[AFTER][blocks.of[AFTER]])
        bonus += SAME_LINE_BONUS;
    return bonus;
}

static void pair_if_similar(struct matcher *matcher, struct id_pair blocks, void *least)
{
    if (!may_pair_blocks(matcher, blocks) || pair_if_joined(matcher, blocks))
        return;
    if (block_similarity(matcher, blocks) + surroundings_bonus(matcher, blocks) >=
        *(const unsigned *)least)
        pair_blocks(matcher, blocks);
}

static void pair_stub(struct matcher *matcher, struct id_pair functions)
{
    const struct groups *before = &matcher->builds[BEFORE].members;
    const struct groups *after = &matcher->builds[AFTER].members;
    uint32_t count = group_size(before, functions.of[BEFORE]);
    if (count != group_size(after, functions.of[AFTER]))
        return;
    for (uint32_t index = 0; index < count; index++) {
        struct id_pair blocks = {{before->members[before->start[functions.of[BEFORE]] + index],
                                  after->members[after->start[functions.of[AFTER]] + index]}};
        if (are_single(matcher, blocks) && blocks_end_alike(matcher, blocks))
            set_partners(matcher, blocks, PAIRING_LOOSE);
    }
}

/* A stub for lazy binding holds the number of its import, which any other import can shift. */
void pair_import_stubs(struct matcher *matcher)
{
    const struct build *before = &matcher->builds[BEFORE];
    for (uint32_t function = 0; function < before->graph->functions.count; function++)
        if (before->graph->functions.items[function].flags & FUNCTION_IMPORT &&
            before->function_partners[function] != NO_ID)
            pair_stub(matcher, (struct id_pair){{function, before->function_partners[function]}});
}

/* The surest pairs come first, since each one narrows the choice for its neighbours. */
void pair_edited_blocks(struct matcher *matcher)
{
    static const unsigned thresholds[] = {100, 85, 70};
    id_pair_array *frontier = &matcher->frontier;
    queue_borders(matcher);
    for (unsigned step = 0; step < LENGTH_OF(thresholds); step++) {
        unsigned least = thresholds[step];
        for (uint32_t index = 0; index < frontier->count; index++) {
            visit_successors(matcher, frontier->items[index], pair_if_similar, &least);
            visit_predecessors(matcher, frontier->items[index], pair_if_similar, &least);
        }
    }
    frontier->count = 0;
}
