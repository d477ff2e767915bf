/* The order of the matcher's steps, which are in match/: from the surest evidence to the weakest.
 */
#include "match/match.h"

#include <string.h>

#include "base/parallel.h"
#include "match/matcher.h"

/* Each round costs about one pass over what is left. Chains of calls resolve within a round. */
enum {
    MOST_ROUNDS = 24
};

void match_free(struct match *match)
{
    if (!match)
        return;
    FOR_SIDES(side) {
        free(match->functions[side]);
        free(match->blocks[side]);
        free(match->pairings[side]);
        ARRAY_FREE(match->holdings[side]);
    }
    free(match);
}

static void matcher_free(struct matcher *matcher)
{
    FOR_SIDES(side) {
        build_free(&matcher->builds[side]);
        free(matcher->lines[side]);
    }
    match_free(matcher->match);
    match_keys_free(&matcher->key_table);
    data_map_free(&matcher->data);
    ARRAY_FREE(matcher->new_functions);
    ARRAY_FREE(matcher->frontier);
    ARRAY_FREE(matcher->proposals);
    map_free(&matcher->similarities);
    free(matcher->measurements);
    free(matcher->table_places);
}

static struct error *allocate_partners(uint32_t **partners, uint32_t count)
{
    *partners = malloc((count + 1UL) * sizeof(**partners));
    if (!*partners)
        return error_no_memory();
    memset(*partners, 0xff, count * sizeof(**partners));
    return NULL;
}

static struct error *allocate_side(struct match *match, enum side side, const struct graph *graph)
{
    TRY(allocate_partners(&match->functions[side], graph->functions.count));
    TRY(allocate_partners(&match->blocks[side], graph->blocks.count));
    return ALLOCATE(match->pairings[side], graph->blocks.count);
}

static struct error *add_side(struct matcher *matcher, enum side side, const struct graph *graph)
{
    if (graph->signatures.count != graph->blocks.count)
        return error_new(ERROR_INVALID, "the blocks have no signatures to match them by");
    struct match *match = matcher->match;
    struct build *build = &matcher->builds[side];
    TRY(allocate_side(match, side, graph));
    build->function_partners = match->functions[side];
    build->block_partners = match->blocks[side];
    build->pairings = match->pairings[side];
    build->graph = graph;
    return NULL;
}

static struct error *study_side(void *builds, uint32_t side)
{
    return build_study((struct build *)builds + side);
}

static bool has_single_functions(const struct matcher *matcher)
{
    return matcher->paired_functions < matcher->builds[BEFORE].graph->functions.count &&
           matcher->paired_functions < matcher->builds[AFTER].graph->functions.count;
}

/* A step gets its turn only when all surer ones have nothing more to give. */
static void pair_unnamed_functions(struct matcher *matcher)
{
    static void (*const steps[])(struct matcher *) = {
        pair_functions_by_content,      pair_through_slots,
        pair_functions_by_kinship,      settle_proposals,
        propose_by_rare_features,       propose_by_address_order,
        pair_interchangeable_functions, propose_by_outline,
    };
    unsigned rounds = 0;
    for (unsigned step = 0; step < LENGTH_OF(steps) && has_single_functions(matcher);) {
        uint32_t paired = matcher->paired_functions;
        steps[step](matcher);
        bool goes_back = matcher->paired_functions > paired && rounds++ < MOST_ROUNDS;
        step = goes_back ? 0 : step + 1;
    }
}

static void run_steps(struct matcher *matcher)
{
    pair_functions_by_name(matcher);
    pair_entry_points(matcher);
    pair_blocks_of_new_functions(matcher);
    pair_import_stubs(matcher);
    pair_unnamed_functions(matcher);
    pair_through_slots(matcher);
    map_lines(matcher);
    uint32_t paired = matcher->paired_functions;
    pair_edited_blocks(matcher);
    pair_blocks_by_line(matcher);
    pair_blocks_of_new_functions(matcher);
    settle_proposals(matcher);
    if (matcher->paired_functions > paired)
        pair_unnamed_functions(matcher);
    pair_moved_blocks(matcher);
    pair_edited_blocks(matcher);
    pair_blocks_of_new_functions(matcher);
    FOR_SIDES(side)
        find_inlined_copies(matcher, side);
    find_copies(matcher);
    FOR_SIDES(side)
        settle_holdings(matcher, side);
    settle_fillers(matcher);
}

struct error *match_graphs(const struct graph *before, const struct graph *after,
                           struct match **result)
{
    CLEANUP(matcher_free) struct matcher matcher = {0};
    TRY(ALLOCATE(matcher.match, 1));
    TRY(add_side(&matcher, BEFORE, before));
    TRY(add_side(&matcher, AFTER, after));
    TRY(parallel_for(SIDES, study_side, matcher.builds, NULL, "matching"));
    TRY(match_keys_create(&matcher.key_table, 2 * (uint64_t)before->blocks.count +
                                                  before->references.count +
                                                  before->functions.count + before->edges.count));
    TRY(ALLOCATE(matcher.measurements, before->functions.count));
    TRY(ALLOCATE(matcher.table_places, after->blocks.count));
    TRY(data_map_create(&matcher));
    run_steps(&matcher);
    TRY(matcher.error);
    *result = TAKE(matcher.match);
    return NULL;
}

struct error *match_by_address(const struct graph *before, const struct graph *after,
                               struct match **result)
{
    AUTO(match) match = NULL;
    TRY(ALLOCATE(match, 1));
    TRY(allocate_side(match, BEFORE, before));
    TRY(allocate_side(match, AFTER, after));
    for (uint32_t block = 0; block < before->blocks.count; block++) {
        uint32_t partner = graph_block_at(after, before->blocks.items[block].address);
        if (partner == NO_ID)
            continue;
        match->blocks[BEFORE][block] = partner;
        match->blocks[AFTER][partner] = block;
        match->pairings[BEFORE][block] = match->pairings[AFTER][partner] = PAIRING_EXACT;
        uint32_t function = before->blocks.items[block].function;
        uint32_t other = after->blocks.items[partner].function;
        if (before->functions.items[function].entry == block &&
            after->functions.items[other].entry == partner) {
            match->functions[BEFORE][function] = other;
            match->functions[AFTER][other] = function;
        }
    }
    *result = TAKE(match);
    return NULL;
}

const struct holding *match_holdings(const struct match *match, enum side side, uint32_t block,
                                     uint32_t *count)
{
    uint32_t first = ARRAY_COUNT_BELOW(match->holdings[side], block, block);
    *count = ARRAY_COUNT_UP_TO(match->holdings[side], block, block) - first;
    return *count ? &match->holdings[side].items[first] : NULL;
}
