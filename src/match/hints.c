/* Partners for functions that neither a name, equal content nor a paired user gave one. */
#include "match/matcher.h"

enum {
    LEAST_RARE_INSTRUCTIONS = 4,
    SIMILARITY_WITH_ONE_FEATURE = 65,
    SIMILARITY_WITH_FEATURES = 45,
    SIMILARITY_WITH_OUTLINE = 30,
    SIMILARITY_BESIDE_A_PAIR = 75,
    SIMILARITY_BETWEEN_PAIRS = 45,
};

enum feature {
    FEATURE_REFERENCE,
    FEATURE_CALLEE,
    FEATURE_CALLER,
    FEATURE_BLOCK,
};

static void count_features(struct matcher *matcher, enum side side, uint32_t block)
{
    const struct build *build = &matcher->builds[side];
    struct match_keys *key_table = &matcher->key_table;
    uint32_t function = block_of(build, block)->function, callee = build->blocks[block].callee;
    uint32_t own_identity = function_identity(matcher, side, function);
    uint32_t callee_identity = function_identity(matcher, side, callee);
    if (own_identity) {
        if (callee != NO_ID && !callee_identity)
            match_keys_add(key_table, side, hash_mix(FEATURE_CALLER, own_identity), callee);
        return;
    }
    if (callee_identity)
        match_keys_add(key_table, side, hash_mix(FEATURE_CALLEE, callee_identity), function);
    if (block_of(build, block)->instruction_count >= LEAST_RARE_INSTRUCTIONS)
        match_keys_add(key_table, side, hash_mix(FEATURE_BLOCK, signature_of(build, block, LOOSE)),
                       function);
    FOR_REFERENCES(reference, build, block)
        if (reference->hash)
            match_keys_add(key_table, side, hash_mix(FEATURE_REFERENCE, reference->hash), function);
}

/* Linking changes the offsets of thread-local variables, but never the size of a block. */
static uint64_t outline_of(const struct build *build, uint32_t function)
{
    uint64_t sum = 0;
    FOR_GROUP(member, build->members, function) {
        const struct block *block = block_of(build, *member);
        sum += hash_mix(hash_mix(block->size, block->instruction_count), block->end);
    }
    return sum;
}

void propose_by_outline(struct matcher *matcher)
{
    match_keys_reset(&matcher->key_table, matcher->builds[BEFORE].graph->functions.count);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t function = 0; function < build->graph->functions.count; function++)
            if (build->function_partners[function] == NO_ID)
                match_keys_add(&matcher->key_table, side, outline_of(build, function), function);
    }
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry))
            propose_functions(matcher, entry_pair(entry), SIMILARITY_WITH_OUTLINE);
    settle_proposals(matcher);
}

/* A string, a callee, a caller or a block that just one single function has on each side. */
void propose_by_rare_features(struct matcher *matcher)
{
    const struct graph *before = matcher->builds[BEFORE].graph;
    match_keys_reset(&matcher->key_table, 2 * before->blocks.count + before->references.count);
    FOR_SIDES(side)
        for (uint32_t block = 0; block < matcher->builds[side].graph->blocks.count; block++)
            count_features(matcher, side, block);
    AUTO_FREE struct map votes = {0};
    ARRAY_FOR(entry, matcher->key_table.entries) {
        if (!match_key_is_unique(entry))
            continue;
        struct id_pair functions = entry_pair(entry);
        uint32_t count = map_get(&votes, pair_key(functions)) + 1;
        matcher_note(matcher, map_put(&votes, pair_key(functions), count));
        if (count < 2)
            propose_functions(matcher, functions,
                              count ? SIMILARITY_WITH_FEATURES : SIMILARITY_WITH_ONE_FEATURE);
    }
    settle_proposals(matcher);
}

/*
 * A guess from the order of functions: if the one before `function` has a partner, the function
 * after that partner. A `step` of -1 looks the other way. NO_ID if there is none.
 */
static uint32_t in_same_order(const struct matcher *matcher, uint32_t function, int step)
{
    const struct build *before = &matcher->builds[BEFORE];
    uint32_t neighbour = function - (uint32_t)step;
    if (neighbour >= before->graph->functions.count ||
        before->function_partners[neighbour] == NO_ID)
        return NO_ID;
    uint32_t found = before->function_partners[neighbour] + (uint32_t)step;
    return found < matcher->builds[AFTER].graph->functions.count ? found : NO_ID;
}

static void propose_beside(struct matcher *matcher, uint32_t function, int step)
{
    struct id_pair functions = {{function, in_same_order(matcher, function, step)}};
    if (functions.of[AFTER] == NO_ID || !functions_are_single(matcher, functions))
        return;
    bool is_between = in_same_order(matcher, function, -step) == functions.of[AFTER];
    if (!functions_are_alike(matcher, functions, EXACT))
        propose_functions(matcher, functions,
                          is_between ? SIMILARITY_BETWEEN_PAIRS : SIMILARITY_BESIDE_A_PAIR);
    else if (matcher->builds[BEFORE].functions[function].kinship ==
                 matcher->builds[AFTER].functions[functions.of[AFTER]].kinship &&
             (is_between || in_same_order(matcher, function, 2 * step) == functions.of[AFTER]))
        propose_functions(matcher, functions, SIMILARITY_IN_UNCHANGED_PLACE);
    pair_blocks_of_new_functions(matcher);
}

/* The functions of one source file stay in their order, wherever the linker puts the file. */
void propose_by_address_order(struct matcher *matcher)
{
    uint32_t count = matcher->builds[BEFORE].graph->functions.count;
    for (uint32_t function = 0; function < count; function++)
        propose_beside(matcher, function, 1);
    for (uint32_t function = count; function-- > 0;)
        propose_beside(matcher, function, -1);
    settle_proposals(matcher);
}
