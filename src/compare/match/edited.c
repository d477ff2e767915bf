/* Pairing what equal instructions in the same function did not: edited blocks and moved ones. */
#include "compare/match/matcher.h"

enum {
    /* What agreeing surroundings add to the similarity of two blocks in the same place. */
    SAME_SUCCESSORS_BONUS = 30,
    SAME_PREDECESSORS_BONUS = 15,
    SAME_LINE_BONUS = 15,
    LEAST_MOVED_INSTRUCTIONS = 3,
};

/* A number that a block shares with its partner alone; without one, with no block of the other. */
static uint64_t block_identity(const struct matcher *matcher, enum side side, uint32_t block)
{
    uint32_t partner = matcher->builds[side].block_partners[block];
    if (partner == NO_ID)
        return hash_mix(1 + side, block);
    return hash_mix(0, side == BEFORE ? block : partner);
}

static unsigned surroundings_bonus(const struct matcher *matcher, struct pair blocks)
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

static void pair_if_similar(struct matcher *matcher, struct pair blocks, void *least)
{
    if (!may_pair_blocks(matcher, blocks) || pair_if_joined(matcher, blocks))
        return;
    if (block_similarity(matcher, blocks) + surroundings_bonus(matcher, blocks) >=
        *(const unsigned *)least)
        pair_blocks(matcher, blocks);
}

/* The surest pairs come first, since each one narrows the choice for its neighbours. */
void pair_edited_blocks(struct matcher *matcher)
{
    static const unsigned thresholds[] = {100, 85, 70};
    pair_array *frontier = &matcher->frontier;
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

/* Notes which functions call which, as keys of the caller's identity and the callee. */
static struct error *list_calls(const struct matcher *matcher, enum side side, struct map *calls)
{
    const struct build *build = &matcher->builds[side];
    for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
        uint32_t callee = build->blocks[block].callee;
        if (callee == NO_ID || pairing_is_mutual(build->pairings[block]))
            continue;
        uint32_t caller = function_identity(matcher, side, block_of(build, block)->function);
        if (caller)
            TRY(map_put(calls, hash_mix(hash_mix(side, caller), callee), 0));
    }
    return NULL;
}

/* Whether one build calls the function whose code the other has in the caller itself. */
static bool was_inlined(const struct matcher *matcher, const struct map *calls,
                        struct pair functions)
{
    FOR_SIDES(side) {
        enum side other = other_side(side);
        uint32_t caller = function_identity(matcher, other, functions.of[other]);
        if (map_get(calls, hash_mix(hash_mix(side, caller), functions.of[side])) != NO_ID)
            return true;
    }
    return false;
}

static void count_single_blocks(struct matcher *matcher)
{
    uint32_t count = 0;
    for (uint32_t block = 0; block < matcher->builds[BEFORE].graph->blocks.count; block++)
        count += is_single(&matcher->builds[BEFORE], block);
    census_reset(&matcher->census, count);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t block = 0; block < build->graph->blocks.count; block++)
            if (is_single(build, block) &&
                block_of(build, block)->instruction_count >= LEAST_MOVED_INSTRUCTIONS)
                census_add(&matcher->census, side, block_content(matcher, side, block, LOOSE),
                           block);
    }
}

/* Code that moved between a function and its callee, as by inlining or partial splitting. */
void pair_moved_blocks(struct matcher *matcher)
{
    AUTO_FREE struct map calls = {0};
    FOR_SIDES(side)
        matcher_note(matcher, list_calls(matcher, side, &calls));
    matcher->may_cross_functions = true;
    count_single_blocks(matcher);
    ARRAY_FOR(entry, matcher->census.entries)
        if (census_is_unique(entry) &&
            was_inlined(matcher, &calls, functions_of(matcher, entry_pair(entry))))
            pair_if_alike(matcher, entry_pair(entry), NULL);
    queue_borders(matcher);
    spread_pairs(matcher);
}
