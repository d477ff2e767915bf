/* Makes a translation from the best means there is, the surest evidence first. */
#include "arch/architecture.h"
#include "base/hash.h"
#include "base/map.h"
#include "validate/placer.h"

enum {
    /* A function has kept its addresses if no more blocks than this, or a tenth, have changed. */
    MOST_CHANGED_BLOCKS = 2,
};

void translation_free(struct translation *translation)
{
    if (!translation)
        return;
    free(translation->translated_blocks);
    ARRAY_FREE(translation->held);
    free(translation->flags);
    free(translation->twins);
    free(translation);
}

static void placer_free(struct placer *placer)
{
    FOR_SIDES(side) {
        free(placer->details[side]);
        free(placer->callees[side]);
        free(placer->ways_in[side]);
    }
    free(placer->has_partner);
    map_free(&placer->additions);
    free(placer->hints);
    free(placer->is_vouched_for);
    ARRAY_FREE(placer->leads);
    ARRAY_FREE(placer->misfits);
    translation_free(placer->translation);
}

/* The name of a block's function, or NULL if no symbol gives one. */
static const char *symbol_of(const struct graph *graph, uint32_t block)
{
    uint32_t function = graph->blocks.items[block].function;
    return graph->functions.items[function].flags & FUNCTION_NAMED
               ? graph_function_name(graph, function)
               : NULL;
}

static void hash_details(const struct graph *graph, uint32_t *details, uint32_t *callees)
{
    ARRAY_FOR(reference, graph->references)
        if (reference->kind == REFERENCE_OPERAND)
            details[reference->block] += reference->hash;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        uint32_t callee = graph_successor(graph, block, EDGE_CALL);
        if (callee == NO_ID)
            callee = graph_successor(graph, block, EDGE_JUMP);
        const char *name = callee == NO_ID ? NULL : symbol_of(graph, callee);
        if (name)
            callees[block] = (uint32_t)hash_text(name);
    }
}

/* Twins have the same instructions and name the same data, but for their own jump tables. */
static struct error *find_twins(const struct graph *graph, uint32_t *twins)
{
    AUTO_FREE uint64_t *keys = NULL;
    AUTO_FREE bool *has_table = NULL;
    AUTO_FREE struct map first_of_key = {0};
    TRY(ALLOCATE(keys, graph->blocks.count));
    TRY(ALLOCATE(has_table, graph->functions.count));
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        if (graph_successor(graph, block, EDGE_TABLE) != NO_ID)
            has_table[graph->blocks.items[block].function] = true;
    ARRAY_FOR(reference, graph->references)
        if (reference->kind == REFERENCE_OPERAND &&
            !has_table[graph->blocks.items[reference->block].function])
            keys[reference->block] += hash_mix(0, reference->hash ?: reference->address);
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        uint32_t callee = graph_successor(graph, block, EDGE_CALL);
        uint64_t key = hash_mix(keys[block], graph->signatures.items[block].exact);
        key = hash_mix(key, callee == NO_ID ? 0 : graph->signatures.items[callee].exact);
        twins[block] = map_get(&first_of_key, key);
        if (twins[block] == NO_ID)
            TRY(map_put(&first_of_key, key, twins[block] = block));
    }
    return NULL;
}

static struct error *placer_init(struct placer *placer)
{
    const struct graph *original = placer->graphs[BEFORE], *rewritten = placer->graphs[AFTER];
    TRY(ALLOCATE(placer->translation, 1));
    struct translation *translation = placer->translation;
    FOR_SIDES(side) {
        translation->block_counts[side] = placer->graphs[side]->blocks.count;
        if (placer->graphs[side]->signatures.count != translation->block_counts[side])
            return error_new(ERROR_INVALID, "the blocks have no signatures to compare them by");
        TRY(ALLOCATE(placer->details[side], translation->block_counts[side]));
        TRY(ALLOCATE(placer->callees[side], translation->block_counts[side]));
        hash_details(placer->graphs[side], placer->details[side], placer->callees[side]);
    }
    TRY(ALLOCATE(placer->has_partner, rewritten->functions.count));
    TRY(ALLOCATE(placer->hints, rewritten->blocks.count));
    TRY(ALLOCATE(placer->is_vouched_for, rewritten->blocks.count));
    TRY(ALLOCATE(translation->translated_blocks, rewritten->blocks.count));
    TRY(ALLOCATE(translation->flags, original->blocks.count));
    TRY(ALLOCATE(translation->twins, original->blocks.count));
    for (uint32_t block = 0; block < rewritten->blocks.count; block++)
        translation->translated_blocks[block] = (struct translated_block){
            .origin = NO_ID,
            .next = skip_layout(rewritten, sure_successor(rewritten, block)),
            .kind = is_layout(rewritten, block) ? TRANSLATED_LAYOUT : TRANSLATED_NONE,
        };
    const struct architecture *host = architecture_of(HOST_ARCHITECTURE);
    placer->call_signature = architecture_transfer_signature(host, END_CALL);
    placer->return_signature = architecture_transfer_signature(host, END_RETURN);
    return find_twins(original, translation->twins);
}

/*
 * A rewriter that moves or folds a function may leave the old code behind, but without its symbol.
 * That says nothing if most symbols are gone.
 */
static struct error *find_moved_functions(struct placer *placer, bool *has_moved)
{
    const struct graph *original = placer->graphs[BEFORE], *rewritten = placer->graphs[AFTER];
    AUTO_FREE struct map names = {0};
    ARRAY_FOR(function, rewritten->functions)
        TRY(map_put(&names, hash_text(graph_text(rewritten, function->name)), function->entry));
    uint32_t named = 0, kept = 0;
    for (uint32_t id = 0; id < original->functions.count; id++) {
        const struct function *function = &original->functions.items[id];
        const char *name = symbol_of(original, function->entry);
        if (!name || function->flags & FUNCTION_IMPORT)
            continue;
        uint32_t there = graph_block_at(rewritten, original->blocks.items[function->entry].address);
        has_moved[id] = there == NO_ID || strcmp(symbol_of(rewritten, there) ?: "", name) != 0;
        named++;
        kept += map_get(&names, hash_text(name)) != NO_ID;
    }
    placer->lacks_names = 2 * kept <= named;
    if (placer->lacks_names)
        memset(has_moved, 0, original->functions.count * sizeof(*has_moved));
    return NULL;
}

/* Gives hints to the blocks of functions that are still where they were, and counts them. */
static struct error *hint_by_address(struct placer *placer, uint32_t *hinted)
{
    const struct graph *original = placer->graphs[BEFORE], *rewritten = placer->graphs[AFTER];
    AUTO_FREE struct {
        uint32_t kept, changed;
    } *tallies = NULL;
    AUTO_FREE bool *has_moved = NULL;
    TRY(ALLOCATE(tallies, original->functions.count));
    TRY(ALLOCATE(has_moved, original->functions.count));
    TRY(find_moved_functions(placer, has_moved));
    for (uint32_t block = 0; block < original->blocks.count; block++) {
        const struct block *old = &original->blocks.items[block];
        uint32_t there = skip_layout(rewritten, graph_block_at(rewritten, old->address));
        struct fit fit;
        if (there != NO_ID && fit_exactly(placer, there, (struct position){.block = block}, &fit))
            tallies[old->function].kept++;
        else if (there != NO_ID)
            tallies[old->function].changed++;
    }
    for (uint32_t block = 0; block < rewritten->blocks.count; block++) {
        uint64_t address = rewritten->blocks.items[block].address;
        uint32_t old = graph_block_containing(original, address);
        if (old == NO_ID || placer->hints[block])
            continue;
        uint32_t function = original->blocks.items[old].function;
        uint32_t kept = tallies[function].kept, changed = tallies[function].changed;
        if (has_moved[function] || kept <= changed || changed > MOST_CHANGED_BLOCKS + kept / 10)
            continue;
        placer->hints[block] = address;
        ++*hinted;
    }
    return NULL;
}

static struct position hinted_position(const struct placer *placer, uint32_t block)
{
    uint64_t hint = placer->hints[block];
    return (struct position){.block = hint ? graph_block_at(placer->graphs[BEFORE], hint) : NO_ID};
}

static struct error *place_hinted_exactly(struct placer *placer)
{
    const struct graph *rewritten = placer->graphs[AFTER];
    for (uint32_t block = 0; block < rewritten->blocks.count; block++) {
        struct position start = hinted_position(placer, block);
        if (start.block == NO_ID)
            continue;
        placer->is_vouched_for[block] = true;
        placer->translation->flags[start.block] |= ORIGINAL_HELD;
        if (is_layout(rewritten, block))
            placer->translation->translated_blocks[block].origin = start.block;
        else
            TRY(place_exactly(placer, block, start));
    }
    /* A jump that stands where code was leads to a trampoline. */
    for (uint32_t block = 0; block < rewritten->blocks.count; block++) {
        struct position start = hinted_position(placer, block);
        if (start.block != NO_ID && !is_layout(placer->graphs[BEFORE], start.block))
            TRY(place_exactly(placer, block, start));
    }
    return follow_leads(placer);
}

/* An edited block needs no hint if its place is certain: the block expected there has no other. */
static struct error *place_misfits(struct placer *placer)
{
    for (uint32_t index = 0; index < placer->misfits.count; index++) {
        struct lead lead = placer->misfits.items[index];
        struct fit fit;
        if (translated_is_unexplained(&placer->translation->translated_blocks[lead.last]) &&
            fit_loosely(placer, lead.last, lead.end, &fit) && fit_ends_alike(placer, &fit) &&
            (lead.end.depth || !(placer->translation->flags[fit.held[0]] & ORIGINAL_HELD)))
            TRY(place_loosely(placer, lead.last, lead.end));
        TRY(follow_leads(placer));
    }
    return NULL;
}

static struct error *place_hinted_loosely(struct placer *placer)
{
    struct translated_block *translated_blocks = placer->translation->translated_blocks;
    uint32_t count = placer->graphs[AFTER]->blocks.count;
    for (uint32_t block = 0; block < count; block++)
        TRY(place_promotion(placer, block, hinted_position(placer, block)));
    TRY(follow_leads(placer));
    for (uint32_t block = 0; block < count; block++) {
        if (translated_is_unexplained(&translated_blocks[block]))
            TRY(place_loosely(placer, block, hinted_position(placer, block)));
        TRY(follow_leads(placer));
    }
    TRY(place_misfits(placer));
    for (uint32_t block = 0; block < count; block++) {
        if (!translated_is_unexplained(&translated_blocks[block]) || !placer->hints[block])
            continue;
        uint32_t origin = graph_block_containing(placer->graphs[BEFORE], placer->hints[block]);
        if (origin != NO_ID)
            place_part(placer, block, origin);
    }
    return NULL;
}

static bool has_unexplained(const struct translation *translation)
{
    for (uint32_t block = 0; block < translation->block_counts[AFTER]; block++)
        if (translated_is_unexplained(&translation->translated_blocks[block]))
            return true;
    return false;
}

/* `partners` has the original function of each rewritten one, or is NULL. */
static struct error *place_entries(struct placer *placer, const uint32_t *partners)
{
    const struct graph *original = placer->graphs[BEFORE], *rewritten = placer->graphs[AFTER];
    for (uint32_t function = 0; partners && function < rewritten->functions.count; function++)
        if (partners[function] != NO_ID)
            TRY(place_exactly(
                placer, rewritten->functions.items[function].entry,
                (struct position){.block = original->functions.items[partners[function]].entry}));
    return follow_leads(placer);
}

/* Looks again at every place where the code was expected, and takes added code this time. */
static struct error *place_instrumented(struct placer *placer, const uint32_t *partners)
{
    const struct graph *rewritten = placer->graphs[AFTER];
    if (!placer->binaries || !has_unexplained(placer->translation))
        return NULL;
    for (uint32_t function = 0; function < rewritten->functions.count; function++)
        placer->has_partner[function] = (partners && partners[function] != NO_ID) ||
                                        placer->hints[rewritten->functions.items[function].entry];
    if (!placer->ways_in[BEFORE])
        TRY(count_ways_in(placer));
    placer->takes_added_code = true;
    placer->followed = 0;
    TRY(place_entries(placer, partners));
    /* The matcher cannot tell functions of one name apart. */
    TRY(place_by_slots(placer, false));
    for (uint32_t block = 0; block < rewritten->blocks.count; block++) {
        if (placer->is_vouched_for[block] && rewritten->blocks.items[block].flags & BLOCK_OPEN)
            TRY(place_exactly(placer, block, hinted_position(placer, block)));
        TRY(follow_leads(placer));
    }
    placer->takes_added_code = false;
    return place_remaining_added_code(placer);
}

/* The matcher has to guess among equal blocks, so edges come first and it only gives the seeds. */
static struct error *place_by_matcher(struct placer *placer)
{
    const struct graph *original = placer->graphs[BEFORE], *rewritten = placer->graphs[AFTER];
    AUTO(match) match = NULL;
    TRY(match_graphs(original, rewritten, &match));
    TRY(place_entries(placer, match->functions[AFTER]));
    TRY(place_instrumented(placer, match->functions[AFTER]));
    for (uint32_t block = 0; block < rewritten->blocks.count; block++) {
        uint32_t partner = match->blocks[AFTER][block];
        if (partner == NO_ID || match->pairings[AFTER][block] < PAIRING_COPY)
            continue;
        struct translated_block *translated = &placer->translation->translated_blocks[block];
        if (translated->kind == TRANSLATED_LAYOUT && translated->origin == NO_ID)
            translated->origin = partner;
        if (!translated_is_unexplained(translated))
            continue;
        TRY(place_exactly(placer, block, (struct position){.block = partner}));
        if (!is_placed(placer, block))
            placer->hints[block] = original->blocks.items[partner].address;
        TRY(follow_leads(placer));
    }
    return has_unexplained(placer->translation) ? place_by_pointers(placer) : NULL;
}

/* Old code that a rewriter left behind can still run, and so can the middle of an instruction. */
static struct error *place_leftovers(struct placer *placer)
{
    const struct graph *rewritten = placer->graphs[AFTER];
    struct translated_block *translated_blocks = placer->translation->translated_blocks;
    for (uint32_t block = 0; block < rewritten->blocks.count; block++) {
        const struct block *left = &rewritten->blocks.items[block];
        if (!translated_is_unexplained(&translated_blocks[block]))
            continue;
        uint32_t old = graph_block_at(placer->graphs[BEFORE], left->address);
        TRY(place_exactly(placer, block, (struct position){.block = old}));
        if (!is_placed(placer, block) && block && left[-1].address + left[-1].size > left->address)
            translated_blocks[block].is_piece =
                !translated_is_unexplained(&translated_blocks[block - 1]);
    }
    return NULL;
}

/* The part of an import stub that leads to the dynamic loader's, on the first call. */
static bool binds_lazily(const struct graph *graph, uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    return graph->functions.items[block->function].flags & FUNCTION_IMPORT &&
           !is_layout(graph, id) && sure_successor(graph, id) != NO_ID;
}

/*
 * A function that was folded seems not to have moved if it keeps its symbol, as _fini does, or if
 * there are no symbols.
 */
static bool may_be_left_behind(const struct placer *placer, uint32_t id)
{
    const struct graph *rewritten = placer->graphs[AFTER];
    const struct block *block = placer_block(placer, BEFORE, id);
    uint32_t there = graph_block_at(rewritten, block->address);
    bool is_trivial = block->flags & BLOCK_ENTRY && block->end == END_RETURN;
    return rewritten->end > placer->graphs[BEFORE]->end && (is_trivial || placer->lacks_names) &&
           there != NO_ID && placer->hints[there] == block->address;
}

static void flag_originals(const struct placer *placer)
{
    const struct graph *original = placer->graphs[BEFORE];
    for (uint32_t block = 0; block < original->blocks.count; block++) {
        uint8_t *flags = &placer->translation->flags[block];
        uint32_t signature = original->signatures.items[block].exact;
        if (may_be_left_behind(placer, block))
            *flags &= ~ORIGINAL_HELD;
        if (is_layout(original, block))
            *flags |= ORIGINAL_LAYOUT;
        if (signature == placer->return_signature ||
            (signature == placer->call_signature && !(*flags & ORIGINAL_HELD)))
            *flags |= ORIGINAL_OPTIONAL;
        if (!binds_lazily(original, block))
            continue;
        *flags |= ORIGINAL_OPTIONAL;
        placer->translation->flags[sure_successor(original, block)] |= ORIGINAL_OPTIONAL;
    }
}

struct error *translation_new(const struct graph *const graphs[SIDES],
                              const struct binary *const binaries[SIDES], const address_map *map,
                              enum mapping_means means, struct translation **result)
{
    CLEANUP(placer_free)
    struct placer placer = {.graphs = {graphs[BEFORE], graphs[AFTER]}, .binaries = binaries};
    TRY(placer_init(&placer));
    ARRAY_FOR(pair, *map) {
        uint32_t block = graph_block_at(graphs[AFTER], pair->addresses[AFTER]);
        if (block != NO_ID)
            placer.hints[block] = pair->addresses[BEFORE];
    }
    uint32_t in_place = 0;
    TRY(hint_by_address(&placer, &in_place));
    TRY(place_hinted_exactly(&placer));
    placer.translation->means = map->count ? means : MEANS_ADDRESSES;
    if (!map->count && has_unexplained(placer.translation)) {
        TRY(place_by_matcher(&placer));
        if (in_place < graphs[AFTER]->blocks.count * 0.9)
            placer.translation->means = MEANS_MATCHER;
    }
    if (map->count)
        TRY(place_instrumented(&placer, NULL));
    TRY(place_hinted_loosely(&placer));
    if (placer.translation->means == MEANS_FILE && has_unexplained(placer.translation))
        TRY(place_by_matcher(&placer));
    TRY(place_leftovers(&placer));
    flag_originals(&placer);
    *result = TAKE(placer.translation);
    return NULL;
}
