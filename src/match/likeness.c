/* How alike two blocks, or two functions, are. */
#include "match/matcher.h"

enum {
    /* Blocks with more neighbours than this are told apart well enough by the others. */
    MOST_CONTEXT_NEIGHBOURS = 8,
    /* Bounds that keep measuring linear in the size of the program. */
    MOST_MEASUREMENTS = 12,
    MOST_ODD_BLOCKS = 48,
    LEAST_BLOCK_SIMILARITY = 50,
    SIMILARITY_OF_SAME_INSTRUCTIONS = 80,
};

/* A branch to another function may as well go through a jump, so its callee is not its content. */
static uint32_t callee_identity(const struct matcher *matcher, enum side side, uint32_t block)
{
    if (block_of(&matcher->builds[side], block)->end == END_BRANCH)
        return 0;
    return function_identity(matcher, side, matcher->builds[side].blocks[block].callee);
}

uint64_t block_content(const struct matcher *matcher, enum side side, uint32_t block,
                       enum strictness strictness)
{
    const struct build *build = &matcher->builds[side];
    return hash_mix((uint64_t)signature_of(build, block, strictness) << 32 |
                        build->blocks[block].mentions,
                    callee_identity(matcher, side, block));
}

uint64_t block_context(const struct matcher *matcher, enum side side, uint32_t block,
                       enum strictness strictness)
{
    const struct build *build = &matcher->builds[side];
    uint64_t ahead = 0, behind = 0;
    FOR_EDGES(edge, build->graph, block)
        if (is_local_edge(build, block, edge))
            ahead += block_content(matcher, side, build->blocks[edge->to].destination, strictness);
    if (group_size(&build->predecessors, block) <= MOST_CONTEXT_NEIGHBOURS) {
        FOR_GROUP(predecessor, build->predecessors, block)
            behind += block_content(matcher, side, *predecessor, strictness);
    }
    return hash_mix(hash_mix(block_content(matcher, side, block, strictness), ahead), behind);
}

bool blocks_are_alike(const struct matcher *matcher, struct id_pair blocks)
{
    return block_content(matcher, BEFORE, blocks.of[BEFORE], LOOSE) ==
           block_content(matcher, AFTER, blocks.of[AFTER], LOOSE);
}

/* Whether a block falls or jumps to the next is a matter of layout. */
static uint8_t end_of(const struct build *build, uint32_t block)
{
    uint8_t end = block_of(build, block)->end;
    if (end == END_JUMP)
        return build->blocks[block].callee == NO_ID ? END_FALL : END_CALL;
    return end;
}

bool blocks_end_alike(const struct matcher *matcher, struct id_pair blocks)
{
    return end_of(&matcher->builds[BEFORE], blocks.of[BEFORE]) ==
           end_of(&matcher->builds[AFTER], blocks.of[AFTER]);
}

static unsigned sketch_similarity(const struct matcher *matcher, struct id_pair blocks)
{
    uint32_t before = matcher->builds[BEFORE].graph->signatures.items[blocks.of[BEFORE]].sketch;
    uint32_t after = matcher->builds[AFTER].graph->signatures.items[blocks.of[AFTER]].sketch;
    if (before == after)
        return 100;
    return 200 * __builtin_popcount(before & after) /
           (__builtin_popcount(before) + __builtin_popcount(after));
}

/* Shared evidence halves the distance to 100, and contrary evidence the distance to 0. */
static unsigned weigh_in(unsigned similarity, uint32_t before, uint32_t after)
{
    if (before == after)
        return before ? (similarity + 100) / 2 : similarity;
    return before && after ? similarity / 2 : similarity * 3 / 4;
}

unsigned block_similarity(const struct matcher *matcher, struct id_pair blocks)
{
    if (blocks_are_alike(matcher, blocks))
        return 100;
    uint32_t before = blocks.of[BEFORE], after = blocks.of[AFTER];
    if (signature_of(&matcher->builds[BEFORE], before, EXACT) ==
            signature_of(&matcher->builds[AFTER], after, EXACT) &&
        (matcher->builds[BEFORE].blocks[before].callee == NO_ID ||
         matcher->builds[AFTER].blocks[after].callee == NO_ID))
        return SIMILARITY_OF_SAME_INSTRUCTIONS;
    unsigned similarity = sketch_similarity(matcher, blocks) * 9 / 10;
    similarity = weigh_in(similarity, callee_identity(matcher, BEFORE, before),
                          callee_identity(matcher, AFTER, after));
    similarity = weigh_in(similarity, matcher->builds[BEFORE].blocks[before].mentions,
                          matcher->builds[AFTER].blocks[after].mentions);
    return blocks_end_alike(matcher, blocks) ? similarity : similarity * 2 / 3;
}

bool functions_are_alike(const struct matcher *matcher, struct id_pair functions,
                         enum strictness strictness)
{
    const struct function_facts *before = &matcher->builds[BEFORE].functions[functions.of[BEFORE]];
    const struct function_facts *after = &matcher->builds[AFTER].functions[functions.of[AFTER]];
    return before->shape[strictness] == after->shape[strictness] &&
           before->mentions == after->mentions;
}

/* A function's blocks as numbers that sort by content and end in the block's id. */
static struct error *list_contents(const struct matcher *matcher, enum side side, uint32_t function,
                                   address_array *contents)
{
    const struct build *build = &matcher->builds[side];
    FOR_GROUP(block, build->members, function)
        if (!is_filler(build, *block))
            TRY(ARRAY_PUSH(*contents, block_content(matcher, side, *block, LOOSE) << 32 | *block));
    ARRAY_SORT(*contents, compare_addresses);
    return NULL;
}

static uint64_t weight_of(const struct matcher *matcher, struct id_pair blocks)
{
    return (uint64_t)block_of(&matcher->builds[BEFORE], blocks.of[BEFORE])->instruction_count +
           block_of(&matcher->builds[AFTER], blocks.of[AFTER])->instruction_count;
}

/* Takes the blocks that both lists have out of them, and gives 100 times their instructions. */
static uint64_t take_common(const struct matcher *matcher, address_array *before,
                            address_array *after)
{
    uint64_t shared = 0;
    uint32_t left = 0, right = 0, left_kept = 0, right_kept = 0;
    while (left < before->count || right < after->count) {
        uint64_t left_content = left < before->count ? before->items[left] >> 32 : UINT64_MAX;
        uint64_t right_content = right < after->count ? after->items[right] >> 32 : UINT64_MAX;
        if (left_content < right_content)
            before->items[left_kept++] = before->items[left++];
        else if (right_content < left_content)
            after->items[right_kept++] = after->items[right++];
        else
            shared += 100 * weight_of(matcher, (struct id_pair){{(uint32_t)before->items[left++],
                                                                 (uint32_t)after->items[right++]}});
    }
    before->count = left_kept;
    after->count = right_kept;
    return shared;
}

/* The same for blocks that are only similar, which count for less: chance makes many of them. */
static uint64_t take_similar(const struct matcher *matcher, const address_array *before,
                             address_array *after)
{
    uint64_t shared = 0;
    for (uint32_t left = 0; left < before->count; left++) {
        unsigned best = LEAST_BLOCK_SIMILARITY;
        uint32_t chosen = NO_ID;
        struct id_pair blocks = {{(uint32_t)before->items[left], 0}};
        for (uint32_t right = 0; right < after->count; right++) {
            blocks.of[AFTER] = (uint32_t)after->items[right];
            unsigned similarity = block_similarity(matcher, blocks);
            if (similarity > best) {
                best = similarity;
                chosen = right;
            }
        }
        if (chosen == NO_ID)
            continue;
        blocks.of[AFTER] = (uint32_t)after->items[chosen];
        shared += weight_of(matcher, blocks) * 2 * (best - LEAST_BLOCK_SIMILARITY);
        after->items[chosen] = after->items[--after->count];
    }
    return shared;
}

static struct error *measure(const struct matcher *matcher, struct id_pair functions,
                             uint32_t *similarity)
{
    uint64_t weight = (uint64_t)matcher->builds[BEFORE].functions[functions.of[BEFORE]].weight +
                      matcher->builds[AFTER].functions[functions.of[AFTER]].weight;
    AUTO_FREE address_array before = {0};
    AUTO_FREE address_array after = {0};
    TRY(list_contents(matcher, BEFORE, functions.of[BEFORE], &before));
    TRY(list_contents(matcher, AFTER, functions.of[AFTER], &after));
    uint64_t shared = take_common(matcher, &before, &after);
    if (before.count <= MOST_ODD_BLOCKS && after.count <= MOST_ODD_BLOCKS)
        shared += take_similar(matcher, &before, &after);
    *similarity = weight ? (uint32_t)(shared / weight) : 0;
    return NULL;
}

unsigned function_similarity(struct matcher *matcher, struct id_pair functions)
{
    uint64_t before = matcher->builds[BEFORE].functions[functions.of[BEFORE]].weight;
    uint64_t after = matcher->builds[AFTER].functions[functions.of[AFTER]].weight;
    if (before > 4 * after || after > 4 * before)
        return 0;
    uint32_t similarity = map_get(&matcher->similarities, pair_key(functions));
    if (similarity != NO_ID)
        return similarity;
    if (matcher->measurements[functions.of[BEFORE]] == MOST_MEASUREMENTS)
        return 0;
    matcher->measurements[functions.of[BEFORE]]++;
    similarity = 0;
    matcher_note(matcher, measure(matcher, functions, &similarity));
    matcher_note(matcher, map_put(&matcher->similarities, pair_key(functions), similarity));
    return similarity;
}
