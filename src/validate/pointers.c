/*
 * Places functions that no edge leads to, by the pointers to them. The matcher cannot tell small
 * ones from the old code that a rewriter has left behind, unless they have names.
 */
#include "binary/dynamic.h"
#include "validate/placer.h"

struct error *place_by_slots(struct placer *placer, bool takes_held)
{
    const struct graph *rewritten = placer->graphs[AFTER];
    AUTO_FREE struct map block_of_slot = {0};
    ARRAY_FOR(slot, placer->graphs[BEFORE]->references)
        if (slot->kind == REFERENCE_SLOT && slot->address != placer->graphs[BEFORE]->base)
            TRY(map_put(&block_of_slot, slot->address, slot->block));
    ARRAY_FOR(slot, rewritten->references) {
        uint32_t original = map_get(&block_of_slot, slot->address);
        if (slot->kind == REFERENCE_SLOT && original != NO_ID &&
            (takes_held || !(placer->translation->flags[original] & ORIGINAL_HELD)))
            TRY(place_exactly(placer, slot->block, (struct position){.block = original}));
    }
    return follow_leads(placer);
}

static struct error *place_by_tag(struct placer *placer, int64_t tag)
{
    uint32_t blocks[SIDES];
    FOR_SIDES(side)
        blocks[side] =
            graph_block_at(placer->graphs[side], dynamic_value(placer->binaries[side], tag));
    return place_exactly(placer, blocks[AFTER], (struct position){.block = blocks[BEFORE]});
}

/* Adds the entries of the functions whose addresses the block's instructions take. */
static struct error *list_taken(const struct graph *graph, uint32_t block, id_array *entries)
{
    for (uint32_t index = ARRAY_COUNT_BELOW(graph->references, block, block);
         index < graph->references.count && graph->references.items[index].block == block;
         index++) {
        const struct reference *reference = &graph->references.items[index];
        uint32_t entry = graph_block_at(graph, reference->address);
        if (reference->kind == REFERENCE_OPERAND && entry != NO_ID &&
            graph->blocks.items[entry].flags & BLOCK_ENTRY)
            TRY(ARRAY_PUSH(*entries, entry));
    }
    return NULL;
}

static struct error *place_by_operands(struct placer *placer, uint32_t block)
{
    const struct translation *translation = placer->translation;
    const struct translated_block translated = translation->translated_blocks[block];
    AUTO_FREE id_array originals = {0}, others = {0};
    if (translated.kind == TRANSLATED_EXACT)
        TRY(list_taken(placer->graphs[AFTER], block, &others));
    for (uint32_t index = 0; others.count && index < translated.held_count; index++)
        TRY(list_taken(placer->graphs[BEFORE],
                       translation->held.items[translated.first_held + index], &originals));
    for (uint32_t index = 0; originals.count == others.count && index < others.count; index++)
        TRY(place_exactly(placer, others.items[index],
                          (struct position){.block = originals.items[index]}));
    return NULL;
}

struct error *place_by_pointers(struct placer *placer)
{
    if (placer->binaries) {
        TRY(place_by_tag(placer, DT_INIT));
        TRY(place_by_tag(placer, DT_FINI));
    }
    TRY(place_by_slots(placer, true));
    /* A function that is placed may take the address of another. */
    for (uint32_t known = 0; known != placer->leads.count;) {
        known = placer->leads.count;
        for (uint32_t block = 0; block < placer->graphs[AFTER]->blocks.count; block++)
            TRY(place_by_operands(placer, block));
        TRY(follow_leads(placer));
    }
    return NULL;
}
