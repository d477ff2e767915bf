/* Blocks of only nops or a jump. Both builds may have one, as for a `break`, or just one build. */
#include "match/matcher.h"

/* Each pass pairs one more filler of a chain. */
enum {
    MOST_PASSES = 3
};

/* A number that a block shares with its partner alone, unless its code has further places. */
static uint64_t sole_identity(const struct matcher *matcher, enum side side, uint32_t block)
{
    const struct build *build = &matcher->builds[side];
    uint32_t holdings;
    match_holdings(matcher->match, side, block, &holdings);
    if (holdings || !pairing_is_mutual(build->pairings[block]))
        return hash_mix(1 + side, block);
    return hash_mix(0, side == BEFORE ? block : build->block_partners[block]);
}

/* Keys each filler by where it leads and by all that leads to it. */
static void count_fillers(struct matcher *matcher, enum side side, const struct groups *arrivals)
{
    const struct build *build = &matcher->builds[side];
    for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
        if (!is_filler(build, block) || build->block_partners[block] != NO_ID)
            continue;
        uint32_t destination = build->blocks[block].destination;
        uint64_t sum = 0;
        FOR_GROUP(predecessor, *arrivals, block)
            sum += sole_identity(matcher, side, *predecessor);
        if (sum && build->block_partners[destination] != NO_ID)
            match_keys_add(
                &matcher->key_table, side,
                hash_mix(sum, side == BEFORE ? destination : build->block_partners[destination]),
                block);
    }
}

/* Fillers that lie on the same edges run under the same conditions. */
static struct error *pair_fillers(struct matcher *matcher)
{
    CLEANUP(groups_free) struct groups before = {0};
    CLEANUP(groups_free) struct groups after = {0};
    TRY(graph_group_predecessors(matcher->builds[BEFORE].graph, ~0U, &before));
    TRY(graph_group_predecessors(matcher->builds[AFTER].graph, ~0U, &after));
    uint32_t count = 0;
    for (uint32_t block = 0; block < matcher->builds[BEFORE].graph->blocks.count; block++)
        count += is_filler(&matcher->builds[BEFORE], block);
    for (unsigned pass = 0; pass < MOST_PASSES && count; pass++) {
        match_keys_reset(&matcher->key_table, count);
        count_fillers(matcher, BEFORE, &before);
        count_fillers(matcher, AFTER, &after);
        ARRAY_FOR(entry, matcher->key_table.entries) {
            if (!match_key_is_unique(entry))
                continue;
            set_partners(matcher, entry_pair(entry), PAIRING_EXACT);
            count--;
        }
    }
    return NULL;
}

/* A jump to another function, which the other build makes straight from the branch before it. */
static uint32_t bypassed_tail_call(const struct matcher *matcher, enum side side, uint32_t block)
{
    const struct build *build = &matcher->builds[side];
    uint32_t callee = function_identity(matcher, side, build->blocks[block].callee);
    if (signature_of(build, block, EXACT) || !callee)
        return NO_ID;
    FOR_GROUP(predecessor, build->predecessors, block) {
        uint32_t partner = build->block_partners[*predecessor];
        enum side other = other_side(side);
        if (partner != NO_ID &&
            function_identity(matcher, other, matcher->builds[other].blocks[partner].callee) ==
                callee)
            return build_continuation(build, block);
    }
    return NO_ID;
}

static void settle_side(struct matcher *matcher, enum side side)
{
    struct build *build = &matcher->builds[side];
    for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
        if (build->block_partners[block] != NO_ID)
            continue;
        uint32_t destination = is_filler(build, block) ? build->blocks[block].destination
                                                       : bypassed_tail_call(matcher, side, block);
        if (destination == NO_ID)
            continue;
        build->block_partners[block] = build->block_partners[destination];
        build->pairings[block] = PAIRING_FILLER;
    }
}

void settle_fillers(struct matcher *matcher)
{
    matcher_note(matcher, pair_fillers(matcher));
    FOR_SIDES(side)
        settle_side(matcher, side);
}
