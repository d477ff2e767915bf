/* What does not pair one to one: joined and duplicated blocks. */
#include "match/matcher.h"

enum {
    MOST_JOINED_PARTS = 4
};

void add_holding(struct matcher *matcher, enum side side, uint32_t block, uint32_t holder)
{
    matcher_note(matcher,
                 ARRAY_PUSH(matcher->match->holdings[side], (struct holding){block, holder}));
}

/* How many blocks of `side`, running on from its own, add up to the other side's; or 0. */
static unsigned find_parts(const struct matcher *matcher, struct id_pair blocks, enum side side,
                           uint32_t parts[MOST_JOINED_PARTS])
{
    const struct build *build = &matcher->builds[side];
    enum side other = other_side(side);
    uint32_t whole = signature_of(&matcher->builds[other], blocks.of[other], LOOSE);
    parts[0] = blocks.of[side];
    /* A bare tail call is no part of the function that it leads to. */
    if (!signature_of(build, parts[0], EXACT) && build->blocks[parts[0]].callee != NO_ID)
        return 0;
    uint32_t sum = signature_of(build, parts[0], LOOSE);
    for (unsigned count = 1; count < MOST_JOINED_PARTS && sum != whole; count++) {
        parts[count] = build_continuation(build, parts[count - 1]);
        if (parts[count] == NO_ID)
            break;
        sum += signature_of(build, parts[count], LOOSE);
        if (sum == whole)
            return count + 1;
    }
    return 0;
}

/* Notes that the parts after the first lie in the whole, and goes on from where both end. */
static void join_parts(struct matcher *matcher, enum side side, const uint32_t *parts,
                       unsigned count, uint32_t whole)
{
    for (unsigned part = 1; part < count; part++)
        add_holding(matcher, side, parts[part], whole);
    matcher_note(matcher, ARRAY_PUSH(matcher->frontier, pair_from(side, parts[count - 1], whole)));
}

bool pair_if_joined(struct matcher *matcher, struct id_pair blocks)
{
    FOR_SIDES(side) {
        uint32_t parts[MOST_JOINED_PARTS];
        unsigned count = find_parts(matcher, blocks, side, parts);
        if (!count)
            continue;
        set_partners(matcher, blocks, PAIRING_LOOSE);
        join_parts(matcher, side, parts, count, blocks.of[other_side(side)]);
        return true;
    }
    return false;
}

/* Blocks in the same place that are no partners, because one of them has other copies. */
static void note_copy(struct matcher *matcher, struct id_pair blocks, void *seen)
{
    if (are_partners(matcher, blocks) || map_get(seen, pair_key(blocks)) != NO_ID ||
        (starts_function(&matcher->builds[BEFORE], blocks.of[BEFORE]) &&
         starts_function(&matcher->builds[AFTER], blocks.of[AFTER])))
        return;
    /* Loops of equal blocks could otherwise bring every block together with every other. */
    const struct map *copies = seen;
    if (copies->count > matcher->builds[BEFORE].graph->blocks.count)
        return;
    FOR_SIDES(side) {
        uint32_t parts[MOST_JOINED_PARTS], whole = blocks.of[other_side(side)];
        unsigned count = find_parts(matcher, blocks, side, parts);
        if (!count && !(side == AFTER && blocks_are_alike(matcher, blocks)))
            continue;
        matcher_note(matcher, map_put(seen, pair_key(blocks), 0));
        add_holding(matcher, side, parts[0], whole);
        add_holding(matcher, other_side(side), whole, parts[0]);
        join_parts(matcher, side, parts, count ?: 1, whole);
        return;
    }
}

void find_copies(struct matcher *matcher)
{
    const struct build *before = &matcher->builds[BEFORE];
    AUTO_FREE struct map seen = {0};
    for (uint32_t block = 0; block < before->graph->blocks.count; block++) {
        struct id_pair blocks = {{block, before->block_partners[block]}};
        if (blocks.of[AFTER] != NO_ID &&
            !functions_are_alike(matcher, functions_of(matcher, blocks), EXACT))
            matcher_note(matcher, ARRAY_PUSH(matcher->frontier, blocks));
    }
    ARRAY_FOR(holding, matcher->match->holdings[BEFORE])
        matcher_note(matcher, ARRAY_PUSH(matcher->frontier,
                                         pair_from(BEFORE, holding->block, holding->holder)));
    ARRAY_FOR(holding, matcher->match->holdings[AFTER])
        matcher_note(matcher, ARRAY_PUSH(matcher->frontier,
                                         pair_from(AFTER, holding->block, holding->holder)));
    for (uint32_t index = 0; index < matcher->frontier.count && !matcher->error; index++)
        if (blocks_end_alike(matcher, matcher->frontier.items[index]))
            visit_successors(matcher, matcher->frontier.items[index], note_copy, &seen);
    matcher->frontier.count = 0;
}

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *first = left, *second = right;
    return COMPARE(first->block, second->block) ?: COMPARE(first->holder, second->holder);
}

/* Sorts the holdings, and gives a single block its first holder as its partner. */
void settle_holdings(struct matcher *matcher, enum side side)
{
    struct build *build = &matcher->builds[side];
    ARRAY_SORT(matcher->match->holdings[side], compare_holdings);
    ARRAY_FOR(holding, matcher->match->holdings[side]) {
        if (!is_single(build, holding->block))
            continue;
        bool is_copy = blocks_are_alike(matcher, pair_from(side, holding->block, holding->holder));
        build->block_partners[holding->block] = holding->holder;
        build->pairings[holding->block] = is_copy ? PAIRING_COPY : PAIRING_JOINED;
    }
}
