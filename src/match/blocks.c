/* Pairing blocks that have the same instructions: unique ones first, then outwards along edges. */
#include "match/matcher.h"

/* Shorter blocks are equal by chance too often to be paired on their instructions alone. */
enum {
    LEAST_TELLING_INSTRUCTIONS = 4
};

bool may_pair_blocks(const struct matcher *matcher, struct id_pair blocks)
{
    if (!are_single(matcher, blocks))
        return false;
    struct id_pair functions = functions_of(matcher, blocks);
    uint32_t partner = matcher->builds[BEFORE].function_partners[functions.of[BEFORE]];
    if (partner == functions.of[AFTER])
        return true;
    if (starts_function(&matcher->builds[BEFORE], blocks.of[BEFORE]) &&
        starts_function(&matcher->builds[AFTER], blocks.of[AFTER]))
        return false;
    return matcher->may_cross_functions || partner == NO_ID ||
           matcher->builds[AFTER].function_partners[functions.of[AFTER]] == NO_ID;
}

static enum pairing pairing_of(const struct matcher *matcher, struct id_pair blocks)
{
    const struct build *before = &matcher->builds[BEFORE], *after = &matcher->builds[AFTER];
    if (signature_of(before, blocks.of[BEFORE], EXACT) ==
        signature_of(after, blocks.of[AFTER], EXACT))
        return PAIRING_EXACT;
    if (signature_of(before, blocks.of[BEFORE], LOOSE) ==
        signature_of(after, blocks.of[AFTER], LOOSE))
        return PAIRING_LOOSE;
    return PAIRING_EDITED;
}

/* Functions that paired blocks call are in the same place in the call graph. */
static void learn_from_callees(struct matcher *matcher, struct id_pair blocks,
                               unsigned least_similarity)
{
    struct id_pair callees = {{matcher->builds[BEFORE].blocks[blocks.of[BEFORE]].callee,
                               matcher->builds[AFTER].blocks[blocks.of[AFTER]].callee}};
    if (callees.of[BEFORE] != NO_ID && callees.of[AFTER] != NO_ID)
        propose_functions(matcher, callees, least_similarity);
}

void pair_blocks(struct matcher *matcher, struct id_pair blocks)
{
    enum pairing pairing = pairing_of(matcher, blocks);
    set_partners(matcher, blocks, pairing);
    matcher_note(matcher, ARRAY_PUSH(matcher->frontier, blocks));
    unsigned least = functions_are_alike(matcher, functions_of(matcher, blocks), LOOSE)
                         ? SIMILARITY_IN_UNCHANGED_PLACE
                         : SIMILARITY_IN_EDITED_PLACE;
    learn_from_callees(matcher, blocks, least);
    if (pairing != PAIRING_EDITED)
        learn_from_operands(matcher, blocks, least);
}

void pair_if_alike(struct matcher *matcher, struct id_pair blocks, void *unused)
{
    (void)unused;
    if (may_pair_blocks(matcher, blocks) && blocks_are_alike(matcher, blocks))
        pair_blocks(matcher, blocks);
}

static void pair_successors(struct matcher *matcher, struct id_pair blocks, void *unused)
{
    (void)unused;
    if (!may_pair_blocks(matcher, blocks))
        return;
    if (blocks_are_alike(matcher, blocks))
        pair_blocks(matcher, blocks);
    else
        pair_if_joined(matcher, blocks);
}

/* Successors have roles and predecessors have none, so the former always go first. */
void spread_pairs(struct matcher *matcher)
{
    id_pair_array *frontier = &matcher->frontier;
    for (uint32_t forwards = 0, backwards = 0; backwards < frontier->count;) {
        if (forwards < frontier->count)
            visit_successors(matcher, frontier->items[forwards++], pair_successors, NULL);
        else
            visit_predecessors(matcher, frontier->items[backwards++], pair_if_alike, NULL);
    }
    frontier->count = 0;
}

enum anchor {
    ANCHOR_CONTEXT, /* the block and its neighbours */
    ANCHOR_TELLING, /* the block, if it is long or uses something */
    ANCHOR_ANY,
};

static bool is_telling(const struct build *build, uint32_t block)
{
    return block_of(build, block)->instruction_count >= LEAST_TELLING_INSTRUCTIONS ||
           build->blocks[block].mentions || build->blocks[block].callee != NO_ID;
}

static void pair_anchors(struct matcher *matcher, struct id_pair functions, enum anchor anchor,
                         enum strictness strictness)
{
    match_keys_reset(&matcher->key_table,
                     group_size(&matcher->builds[BEFORE].members, functions.of[BEFORE]));
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        FOR_GROUP(block, build->members, functions.of[side]) {
            if (!is_single(build, *block) ||
                (anchor == ANCHOR_TELLING && !is_telling(build, *block)))
                continue;
            uint64_t key = anchor == ANCHOR_CONTEXT
                               ? block_context(matcher, side, *block, strictness)
                               : block_content(matcher, side, *block, strictness);
            match_keys_add(&matcher->key_table, side, key, *block);
        }
        if (!matcher->key_table.entries.count)
            return;
    }
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry))
            pair_blocks(matcher, entry_pair(entry));
}

/* The next block of the same function by address, past fillers, or NO_ID. */
static uint32_t next_in_layout(const struct build *build, uint32_t block)
{
    uint32_t next = block + 1;
    while (next < build->graph->blocks.count && is_filler(build, next))
        next++;
    bool is_member = next < build->graph->blocks.count &&
                     block_of(build, next)->function == block_of(build, block)->function;
    return is_member ? next : NO_ID;
}

/* For equal blocks that no known edge leads to, the layout is the only evidence. */
static void pair_in_layout_order(struct matcher *matcher, uint32_t function)
{
    const struct build *before = &matcher->builds[BEFORE], *after = &matcher->builds[AFTER];
    FOR_GROUP(block, before->members, function) {
        if (before->block_partners[*block] == NO_ID)
            continue;
        struct id_pair next = {{next_in_layout(before, *block),
                                next_in_layout(after, before->block_partners[*block])}};
        if (next.of[BEFORE] == NO_ID || next.of[AFTER] == NO_ID)
            continue;
        pair_if_alike(matcher, next, NULL);
        spread_pairs(matcher);
    }
}

static bool has_single_blocks(const struct build *build, uint32_t function)
{
    FOR_GROUP(block, build->members, function)
        if (is_single(build, *block))
            return true;
    return false;
}

static void pair_blocks_of(struct matcher *matcher, struct id_pair functions)
{
    struct id_pair entries;
    FOR_SIDES(side)
        entries.of[side] = matcher->builds[side].graph->functions.items[functions.of[side]].entry;
    /* Both are reached exactly when the function is called, whatever they hold. */
    if (are_single(matcher, entries) && !pair_if_joined(matcher, entries))
        pair_blocks(matcher, entries);
    bool is_unchanged = matcher->builds[BEFORE].functions[functions.of[BEFORE]].shape[LOOSE] ==
                        matcher->builds[AFTER].functions[functions.of[AFTER]].shape[LOOSE];
    if (is_unchanged)
        spread_pairs(matcher);
    if (has_single_blocks(&matcher->builds[BEFORE], functions.of[BEFORE])) {
        for (enum strictness strictness = EXACT; strictness < STRICTNESSES; strictness++)
            pair_anchors(matcher, functions, ANCHOR_CONTEXT, strictness);
        spread_pairs(matcher);
        for (enum strictness strictness = EXACT; strictness < STRICTNESSES; strictness++) {
            pair_anchors(matcher, functions, is_unchanged ? ANCHOR_ANY : ANCHOR_TELLING,
                         strictness);
            spread_pairs(matcher);
        }
        if (is_unchanged)
            pair_in_layout_order(matcher, functions.of[BEFORE]);
    }
    spread_pairs(matcher);
}

void pair_blocks_of_new_functions(struct matcher *matcher)
{
    for (uint32_t index = 0; index < matcher->new_functions.count; index++)
        pair_blocks_of(matcher, matcher->new_functions.items[index]);
    matcher->new_functions.count = 0;
}
