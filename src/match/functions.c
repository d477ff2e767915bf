/* Pairing functions by what only one of them has on each side: a name, or its content. */
#include <string.h>

#include "base/file.h"
#include "match/matcher.h"

enum {
    /* Symbols that differ speak against a pair, so it takes more to count as renamed. */
    LEAST_SIMILARITY_IF_RENAMED = 75,
    /* Shorter functions are equal by chance too often, but for their exact instructions. */
    LEAST_TELLING_WEIGHT = 8,
};

static uint32_t flags_of(const struct matcher *matcher, enum side side, uint32_t function)
{
    return matcher->builds[side].graph->functions.items[function].flags;
}

/* The length of a name without the suffixes of clones, such as .isra.0, .part.1 or .llvm.123. */
static size_t stem_length(const char *name)
{
    return name[0] ? 1 + strcspn(name + 1, ".") : 0;
}

bool have_other_names(const struct matcher *matcher, struct id_pair functions)
{
    const char *names[SIDES];
    FOR_SIDES(side) {
        if (!(flags_of(matcher, side, functions.of[side]) & FUNCTION_NAMED))
            return false;
        names[side] = graph_function_name(matcher->builds[side].graph, functions.of[side]);
    }
    size_t length = stem_length(names[BEFORE]);
    return length != stem_length(names[AFTER]) || memcmp(names[BEFORE], names[AFTER], length) != 0;
}

void pair_functions(struct matcher *matcher, struct id_pair functions)
{
    FOR_SIDES(side)
        matcher->builds[side].function_partners[functions.of[side]] =
            functions.of[other_side(side)];
    matcher->paired_functions++;
    matcher_note(matcher, ARRAY_PUSH(matcher->new_functions, functions));
}

void propose_functions(struct matcher *matcher, struct id_pair functions, unsigned least_similarity)
{
    if (!functions_are_single(matcher, functions))
        return;
    if (have_other_names(matcher, functions)) {
        FOR_SIDES(side)
            if (flags_of(matcher, side, functions.of[side]) & FUNCTION_IMPORT)
                return;
        if (least_similarity < LEAST_SIMILARITY_IF_RENAMED)
            least_similarity = LEAST_SIMILARITY_IF_RENAMED;
    }
    if (least_similarity == SIMILARITY_IN_UNCHANGED_PLACE &&
        functions_are_alike(matcher, functions, LOOSE))
        pair_functions(matcher, functions);
    else
        matcher_note(matcher, ARRAY_PUSH(matcher->proposals,
                                         (struct proposal){functions, least_similarity}));
}

/* Proposals wait until surer evidence has had its turn, and then the most alike go first. */
void settle_proposals(struct matcher *matcher)
{
    static const unsigned floors[] = {100, 80, 60, 40, 0};
    for (unsigned step = 0; step < LENGTH_OF(floors); step++) {
        for (uint32_t index = 0; index < matcher->proposals.count; index++) {
            struct proposal proposal = matcher->proposals.items[index];
            if (!functions_are_single(matcher, proposal.functions))
                continue;
            unsigned similarity = functions_are_alike(matcher, proposal.functions, LOOSE)
                                      ? 100
                                      : function_similarity(matcher, proposal.functions);
            if (similarity < floors[step] || similarity < proposal.least_similarity ||
                have_closer_twins(matcher, proposal.functions))
                continue;
            pair_functions(matcher, proposal.functions);
            pair_blocks_of_new_functions(matcher);
        }
    }
    matcher->proposals.count = 0;
}

/* What a key is made of. */
enum trait {
    BY_NAME = 1 << 0,
    BY_STEM = 1 << 1,
    BY_FILE = 1 << 2,
    BY_EXACT_SHAPE = 1 << 3,
    BY_LOOSE_SHAPE = 1 << 4,
    BY_MENTIONS = 1 << 5,
    BY_SURROUNDINGS = 1 << 6,
};

static uint64_t hash_source_file(const struct graph *graph, uint32_t function)
{
    uint32_t entry = graph->functions.items[function].entry;
    if (!graph->lines.count || !graph->lines.items[entry].line)
        return 0;
    const char *name = path_file_name(graph_text(graph, graph->lines.items[entry].file));
    return hash_text(name);
}

static uint64_t key_of(const struct matcher *matcher, enum side side, uint32_t function,
                       unsigned traits)
{
    const struct build *build = &matcher->builds[side];
    const struct function_facts *facts = &build->functions[function];
    const char *name = graph_function_name(build->graph, function);
    uint64_t key = 0;
    if (traits & (BY_NAME | BY_STEM))
        key = hash_bytes(name, traits & BY_STEM ? stem_length(name) : strlen(name));
    if (traits & BY_FILE)
        key = hash_mix(key, hash_source_file(build->graph, function));
    if (traits & (BY_EXACT_SHAPE | BY_LOOSE_SHAPE))
        key = hash_mix(key, facts->shape[traits & BY_EXACT_SHAPE ? EXACT : LOOSE]);
    if (traits & BY_MENTIONS)
        key = hash_mix(key, facts->mentions);
    if (traits & BY_SURROUNDINGS)
        key = hash_mix(key, function_surroundings(matcher, side, function));
    return key;
}

static bool is_telling(const struct matcher *matcher, struct id_pair functions, unsigned traits)
{
    if (traits & (BY_NAME | BY_STEM))
        return true;
    const struct function_facts *facts = &matcher->builds[BEFORE].functions[functions.of[BEFORE]];
    if (have_other_names(matcher, functions) || !(traits & BY_MENTIONS))
        return facts->weight >= LEAST_TELLING_WEIGHT;
    return facts->weight >= LEAST_TELLING_WEIGHT || facts->mentions || (traits & BY_EXACT_SHAPE);
}

static void pair_by_traits(struct matcher *matcher, unsigned traits)
{
    uint32_t left = matcher->builds[BEFORE].graph->functions.count - matcher->paired_functions;
    match_keys_reset(&matcher->key_table, left);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t function = 0; function < build->graph->functions.count; function++)
            if (build->function_partners[function] == NO_ID &&
                (!(traits & (BY_NAME | BY_STEM)) ||
                 (flags_of(matcher, side, function) & FUNCTION_NAMED)))
                match_keys_add(&matcher->key_table, side, key_of(matcher, side, function, traits),
                               function);
    }
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry) && is_telling(matcher, entry_pair(entry), traits))
            pair_functions(matcher, entry_pair(entry));
}

/* Content comes before the whole name, because compilers number clones as they go. */
void pair_functions_by_name(struct matcher *matcher)
{
    static const unsigned keys[] = {
        BY_STEM | BY_FILE,
        BY_STEM | BY_FILE | BY_EXACT_SHAPE | BY_MENTIONS,
        BY_STEM | BY_LOOSE_SHAPE | BY_MENTIONS,
        BY_NAME | BY_FILE,
        BY_NAME,
        BY_STEM,
    };
    for (unsigned index = 0; index < LENGTH_OF(keys); index++)
        pair_by_traits(matcher, keys[index]);
}

void pair_functions_by_content(struct matcher *matcher)
{
    static const unsigned keys[] = {
        BY_EXACT_SHAPE | BY_MENTIONS,
        BY_EXACT_SHAPE | BY_MENTIONS | BY_SURROUNDINGS,
        BY_LOOSE_SHAPE | BY_MENTIONS,
        BY_LOOSE_SHAPE | BY_MENTIONS | BY_SURROUNDINGS,
        BY_EXACT_SHAPE,
    };
    for (unsigned index = 0; index < LENGTH_OF(keys); index++) {
        pair_by_traits(matcher, keys[index]);
        pair_blocks_of_new_functions(matcher);
    }
}
