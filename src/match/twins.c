/* Identical functions, which templates make in numbers: only their relatives tell them apart. */
#include "match/matcher.h"

/* How many calls away a difference is still seen. */
enum {
    KINSHIP_DEPTH = 4
};

/* One function calls another, or takes its address, in a block with that signature. */
struct use {
    uint32_t user, used, signature;
};

typedef ARRAY(struct use) use_array;

static struct error *list_uses(const struct build *build, uint32_t function, use_array *uses)
{
    FOR_GROUP(block, build->members, function) {
        struct use use = {function, build->blocks[*block].callee,
                          signature_of(build, *block, EXACT)};
        if (use.used != NO_ID && build->function_partners[use.used] == NO_ID)
            TRY(ARRAY_PUSH(*uses, use));
        FOR_REFERENCES(reference, build, *block) {
            uint32_t target = build_named_block(build, reference);
            use.used = target == NO_ID ? NO_ID : block_of(build, target)->function;
            if (use.used != NO_ID && build->function_partners[use.used] == NO_ID)
                TRY(ARRAY_PUSH(*uses, use));
        }
    }
    return NULL;
}

static uint64_t content_of(const struct function_facts *facts)
{
    return hash_mix(facts->shape[EXACT], facts->mentions);
}

/* Each round mixes into every single function what its single users and callees had so far. */
static struct error *find_kinship(struct matcher *matcher, enum side side)
{
    struct build *build = &matcher->builds[side];
    struct function_facts *facts = build->functions;
    uint32_t count = build->graph->functions.count;
    AUTO_FREE use_array uses = {0};
    AUTO_FREE uint64_t *sums = NULL;
    TRY(ALLOCATE(sums, count));
    for (uint32_t function = 0; function < count; function++) {
        if (build->function_partners[function] != NO_ID)
            continue;
        facts[function].kinship =
            hash_mix(content_of(&facts[function]), function_surroundings(matcher, side, function));
        TRY(list_uses(build, function, &uses));
    }
    for (unsigned depth = 0; depth < KINSHIP_DEPTH; depth++) {
        ARRAY_FOR(use, uses) {
            sums[use->user] += hash_mix(facts[use->used].kinship, use->signature);
            sums[use->used] += hash_mix(use->signature, facts[use->user].kinship);
        }
        for (uint32_t function = 0; function < count; function++)
            facts[function].kinship = hash_mix(facts[function].kinship, sums[function]);
    }
    return NULL;
}

static void count_singles(struct matcher *matcher, bool by_kinship)
{
    match_keys_reset(&matcher->key_table,
                     matcher->builds[BEFORE].graph->functions.count - matcher->paired_functions);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t function = 0; function < build->graph->functions.count; function++) {
            const struct function_facts *facts = &build->functions[function];
            if (build->function_partners[function] == NO_ID)
                match_keys_add(&matcher->key_table, side,
                               by_kinship ? facts->kinship : content_of(facts), function);
        }
    }
}

static void mark_twins(struct matcher *matcher)
{
    count_singles(matcher, false);
    FOR_SIDES(side) {
        struct build *build = &matcher->builds[side];
        for (uint32_t function = 0; function < build->graph->functions.count; function++) {
            struct function_facts *facts = &build->functions[function];
            const struct match_key *entry = match_keys_find(&matcher->key_table, content_of(facts));
            facts->has_twin = entry && entry->ids[AFTER] != NO_ID;
        }
    }
}

void pair_functions_by_kinship(struct matcher *matcher)
{
    FOR_SIDES(side)
        matcher_note(matcher, find_kinship(matcher, side));
    count_singles(matcher, true);
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry) && !have_other_names(matcher, entry_pair(entry)))
            pair_functions(matcher, entry_pair(entry));
    pair_blocks_of_new_functions(matcher);
    mark_twins(matcher);
}

/* Whether two functions differ, while each has an identical one that is single too. */
bool have_closer_twins(const struct matcher *matcher, struct id_pair functions)
{
    return matcher->builds[BEFORE].functions[functions.of[BEFORE]].has_twin &&
           matcher->builds[AFTER].functions[functions.of[AFTER]].has_twin &&
           !functions_are_alike(matcher, functions, EXACT);
}

struct keyed_function {
    uint64_t key;
    uint32_t side, function;
};

static int compare_keyed_functions(const void *left, const void *right)
{
    const struct keyed_function *first = left, *second = right;
    return COMPARE(first->key, second->key)
               ?: COMPARE(first->side, second->side)
                      ?: COMPARE(first->function, second->function);
}

/* Pairs a run of equal keys in order, if it has as many functions of one side as of the other. */
static void pair_run(struct matcher *matcher, const struct keyed_function *run, uint32_t count)
{
    uint32_t half = count / 2;
    if (count % 2 || run[half - 1].side != BEFORE || run[half].side != AFTER)
        return;
    for (uint32_t index = 0; index < half; index++) {
        struct id_pair functions = {{run[index].function, run[half + index].function}};
        if (functions_are_single(matcher, functions) && !have_other_names(matcher, functions))
            pair_functions(matcher, functions);
        pair_blocks_of_new_functions(matcher);
    }
}

/* Equal functions that nothing uses differ in nothing, so any pairing of them is as right. */
void pair_interchangeable_functions(struct matcher *matcher)
{
    AUTO_FREE ARRAY(struct keyed_function) unused = {0};
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t function = 0; function < build->graph->functions.count; function++) {
            if (build->function_partners[function] != NO_ID || build->functions[function].is_used)
                continue;
            uint64_t key = build->functions[function].kinship;
            matcher_note(matcher, ARRAY_PUSH(unused, (struct keyed_function){key, side, function}));
        }
    }
    ARRAY_SORT(unused, compare_keyed_functions);
    for (uint32_t first = 0, end = 0; first < unused.count; first = end) {
        while (end < unused.count && unused.items[end].key == unused.items[first].key)
            end++;
        pair_run(matcher, &unused.items[first], end - first);
    }
}
