/* Code that one build calls and the other has in the caller itself. */
#include "match/matcher.h"

enum {
    LEAST_MOVED_INSTRUCTIONS = 3,
    /* How often the search may pass over the whole program, in all. */
    MOST_PASSES = 8,
};

/* Whether the block calls a function that its partner, if it has one, does not. */
static bool is_new_call(const struct matcher *matcher, enum side side, uint32_t block)
{
    const struct build *build = &matcher->builds[side];
    uint32_t callee = build->blocks[block].callee, partner = build->block_partners[block];
    return callee != NO_ID &&
           (partner == NO_ID || matcher->builds[other_side(side)].blocks[partner].callee == NO_ID);
}

/* Notes which functions call which, as keys of the caller's identity and the callee. */
static struct error *list_calls(const struct matcher *matcher, enum side side, struct map *calls)
{
    const struct build *build = &matcher->builds[side];
    for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
        if (!is_new_call(matcher, side, block))
            continue;
        uint32_t caller = function_identity(matcher, side, block_of(build, block)->function);
        if (caller)
            TRY(map_put(calls, hash_mix(hash_mix(side, caller), build->blocks[block].callee), 0));
    }
    return NULL;
}

/* Whether one build calls the function whose code the other has in the caller itself. */
static bool was_inlined(const struct matcher *matcher, const struct map *calls,
                        struct id_pair functions)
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
    match_keys_reset(&matcher->key_table, count);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t block = 0; block < build->graph->blocks.count; block++)
            if (is_single(build, block) &&
                block_of(build, block)->instruction_count >= LEAST_MOVED_INSTRUCTIONS)
                match_keys_add(&matcher->key_table, side,
                               block_content(matcher, side, block, LOOSE), block);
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
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry) &&
            was_inlined(matcher, &calls, functions_of(matcher, entry_pair(entry))))
            pair_if_alike(matcher, entry_pair(entry), NULL);
    queue_borders(matcher);
    spread_pairs(matcher);
}

/* Looks for the blocks of `side`'s function among the single ones of the other side's. */
static bool note_inlined_blocks(struct matcher *matcher, enum side side, struct id_pair functions)
{
    match_keys_reset(&matcher->key_table,
                     group_size(&matcher->builds[BEFORE].members, functions.of[BEFORE]));
    FOR_SIDES(each) {
        const struct build *build = &matcher->builds[each];
        FOR_GROUP(block, build->members, functions.of[each])
            if (block_of(build, *block)->instruction_count >= LEAST_MOVED_INSTRUCTIONS &&
                (each == side || is_single(build, *block)))
                match_keys_add(&matcher->key_table, each,
                               block_content(matcher, each, *block, LOOSE), *block);
    }
    bool is_found = false;
    ARRAY_FOR(entry, matcher->key_table.entries) {
        if (!match_key_is_unique(entry))
            continue;
        FOR_SIDES(each)
            add_holding(matcher, each, entry->ids[each], entry->ids[other_side(each)]);
        is_found = true;
    }
    return is_found;
}

/* Where the callee lives on as a function too, its inlined blocks are copies. */
void find_inlined_copies(struct matcher *matcher, enum side side)
{
    const struct build *build = &matcher->builds[side], *other = &matcher->builds[other_side(side)];
    int64_t budget =
        MOST_PASSES * ((int64_t)build->graph->blocks.count + other->graph->blocks.count);
    for (uint32_t block = 0; block < build->graph->blocks.count && budget > 0; block++) {
        if (!is_new_call(matcher, side, block))
            continue;
        uint32_t callee = build->blocks[block].callee;
        uint32_t caller = build->function_partners[block_of(build, block)->function];
        if (caller == NO_ID)
            continue;
        budget -=
            (int64_t)group_size(&build->members, callee) + group_size(&other->members, caller);
        if (note_inlined_blocks(matcher, side, pair_from(side, callee, caller)) &&
            build->block_partners[block] != NO_ID)
            add_holding(matcher, side, build->graph->functions.items[callee].entry,
                        build->block_partners[block]);
    }
}
