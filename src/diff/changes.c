/* Going through the blocks of one module, and noting each whose coverage differs. */
#include "base/map.h"
#include "diff/block_lines.h"
#include "diff/steps.h"

#define NO_CHANGE CHANGE_KINDS

struct search {
    struct diff *diff;
    struct diff_module *module;
    struct map functions; /* from a side and its function to an index of diff->functions */
    struct block_lines lines[SIDES];
};

static void search_free(struct search *search)
{
    map_free(&search->functions);
    FOR_SIDES(side)
        block_lines_close(&search->lines[side]);
}

static const struct graph *graph_of(const struct search *search, enum side side)
{
    return search->module->modules[side]->graph;
}

static struct error *function_for(struct search *search, const struct change *change,
                                  struct changed_function **result)
{
    enum side side = change->side, other = other_side(side);
    struct changed_function found = {.module = search->module - search->diff->modules.items};
    const struct match *match = search->module->match;
    found.functions[side] = graph_of(search, side)->blocks.items[change->blocks[side]].function;
    found.functions[other] = match ? match->functions[side][found.functions[side]] : NO_ID;
    uint64_t key = (uint64_t)found.functions[BEFORE] << 32 | found.functions[AFTER];
    uint32_t index = map_get(&search->functions, key);
    if (index == NO_ID) {
        index = search->diff->functions.count;
        TRY(ARRAY_PUSH(search->diff->functions, found));
        TRY(map_put(&search->functions, key, index));
    }
    *result = &search->diff->functions.items[index];
    return NULL;
}

static struct error *add_change(struct search *search, struct change *change)
{
    block_lines_judge(search->diff, search->module, &search->lines[change->side], change);
    if (change->kind == NO_CHANGE)
        return NULL;
    struct changed_function *function = NULL;
    TRY(function_for(search, change, &function));
    TRY(ARRAY_PUSH(function->changes, *change));
    function->counts[change->kind]++;
    search->diff->counts[change->kind]++;
    return NULL;
}

/* Counts differ if no run of one side comes within the span of the other's runs. */
static bool counts_differ(const struct observation observations[SIDES])
{
    return observations[BEFORE].least > observations[AFTER].most ||
           observations[AFTER].least > observations[BEFORE].most;
}

static bool is_compared(const struct change *change)
{
    return change->observations[BEFORE].verdict != VERDICT_EXCLUDED &&
           change->observations[AFTER].verdict != VERDICT_EXCLUDED;
}

static struct error *compare_in_one_build(struct search *search, uint32_t block)
{
    struct change change = {.side = AFTER, .blocks = {block, block}};
    FOR_SIDES(side)
        change.observations[side] = diff_observe(search->module, side, block);
    if (!is_compared(&change))
        return NULL;
    change.kind = change_kind_of_pair(change.observations[BEFORE].verdict,
                                      change.observations[AFTER].verdict);
    if (change.kind == NO_CHANGE && search->diff->has_counts && counts_differ(change.observations))
        change.kind = CHANGE_COUNT;
    search->diff->paired_blocks++;
    return add_change(search, &change);
}

/* The best that the other side says of any place where it has the block's code. */
static enum diff_verdict verdict_elsewhere(const struct search *search, enum side side,
                                           uint32_t block, enum diff_verdict verdict)
{
    uint32_t count;
    const struct holding *holdings = match_holdings(search->module->match, side, block, &count);
    for (uint32_t index = 0; index < count; index++) {
        enum diff_verdict found =
            diff_observe(search->module, other_side(side), holdings[index].holder).verdict;
        if (found > verdict)
            verdict = found;
    }
    return verdict;
}

static struct error *compare_pair(struct search *search, struct change *change)
{
    enum diff_verdict verdicts[SIDES];
    FOR_SIDES(side)
        verdicts[side] = change->observations[side].verdict;
    FOR_SIDES(side)
        if (change->observations[side].verdict == VERDICT_COVERED)
            verdicts[other_side(side)] =
                verdict_elsewhere(search, side, change->blocks[side], verdicts[other_side(side)]);
    change->kind = change_kind_of_pair(verdicts[BEFORE], verdicts[AFTER]);
    return add_change(search, change);
}

/* A further copy of a block is compared only if it ran and the copy that has the partner did not.
 */
static bool is_spoken_for(const struct search *search, enum side side, const struct change *change)
{
    enum side other = other_side(side);
    uint32_t original = search->module->match->blocks[other][change->blocks[other]];
    return change->observations[side].verdict != VERDICT_COVERED ||
           (original != NO_ID && original != change->blocks[side] &&
            diff_observe(search->module, side, original).verdict == VERDICT_COVERED);
}

static struct error *compare_by_partner(struct search *search, enum side side, uint32_t block)
{
    const struct match *match = search->module->match;
    enum side other = other_side(side);
    enum pairing pairing = match ? match->pairings[side][block] : PAIRING_NONE;
    if (pairing == PAIRING_FILLER || (side == BEFORE && pairing_is_mutual(pairing)))
        return NULL;
    struct change change = {.kind = NO_CHANGE, .side = side};
    change.blocks[side] = block;
    change.blocks[other] = match ? match->blocks[side][block] : NO_ID;
    change.observations[side] = diff_observe(search->module, side, block);
    if (pairing == PAIRING_NONE) {
        change.kind = change_kind_of_unpaired(side, change.observations[side].verdict);
        return add_change(search, &change);
    }
    change.observations[other] = diff_observe(search->module, other, change.blocks[other]);
    if (!is_compared(&change))
        return NULL;
    search->diff->paired_blocks += side == AFTER;
    search->diff->edited_blocks += pairing == PAIRING_EDITED;
    /* The first part of a joined block speaks for the others. */
    if (pairing == PAIRING_JOINED ||
        (pairing == PAIRING_COPY && is_spoken_for(search, side, &change)))
        return add_change(search, &change);
    return compare_pair(search, &change);
}

static struct error *match_module(struct diff_module *module)
{
    if (!module->modules[BEFORE] || !module->modules[AFTER])
        return NULL;
    const struct graph *before = module->modules[BEFORE]->graph;
    const struct graph *after = module->modules[AFTER]->graph;
    struct error *error = module->is_same_build ? match_by_address(before, after, &module->match)
                                                : match_graphs(before, after, &module->match);
    return error ? error_wrap(error, "cannot compare %s with %s", module->modules[BEFORE]->path,
                              module->modules[AFTER]->path)
                 : NULL;
}

struct error *diff_find_changes(struct diff *diff, uint32_t module)
{
    CLEANUP(search_free)
    struct search search = {.diff = diff, .module = &diff->modules.items[module]};
    TRY(match_module(search.module));
    FOR_SIDES(side)
        if (side == AFTER || !search.module->is_same_build)
            TRY(block_lines_open(diff, search.module->modules[side], side, &search.lines[side]));
    if (search.module->is_same_build) {
        for (uint32_t block = 0; block < graph_of(&search, AFTER)->blocks.count; block++)
            TRY(compare_in_one_build(&search, block));
        return NULL;
    }
    FOR_SIDES(side) {
        uint32_t count = search.module->modules[side] ? graph_of(&search, side)->blocks.count : 0;
        for (uint32_t block = 0; block < count; block++)
            TRY(compare_by_partner(&search, side, block));
    }
    return NULL;
}
