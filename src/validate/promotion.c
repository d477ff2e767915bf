/*
 * Recognises a promoted indirect call or jump: a chain of guards, each of which tests for one
 * likely target and goes there directly, with the indirect instruction itself at its end.
 */
#include "validate/placer.h"

enum {
    MOST_GUARDS = 8,
    /* A guard or the fall-back may also load the target, or the address to compare it with. */
    MOST_INSTRUCTIONS = 4,
};

/* The guards, and last the fall-back. */
struct chain {
    uint32_t blocks[MOST_GUARDS + 1];
    uint32_t count;
};

static bool may_be_part(const struct placer *placer, uint32_t block, uint32_t origin)
{
    return block != NO_ID &&
           placer_block(placer, AFTER, block)->instruction_count <= MOST_INSTRUCTIONS &&
           (!is_placed(placer, block) ||
            placer->translation->translated_blocks[block].origin == origin);
}

static bool find_chain(const struct placer *placer, uint32_t block, uint32_t origin,
                       struct chain *chain)
{
    const struct graph *graph = placer->graphs[AFTER];
    enum block_end end = graph->blocks.items[block].end;
    chain->blocks[chain->count++] = block;
    if (end == placer_block(placer, BEFORE, origin)->end)
        return true;
    if (end == END_BRANCH && chain->count <= MOST_GUARDS) {
        FOR_EDGES(edge, graph, block) {
            uint32_t next = skip_layout(graph, edge->to);
            if (may_be_part(placer, next, origin) && find_chain(placer, next, origin, chain))
                return true;
        }
    }
    chain->count--;
    return false;
}

/* The guard names the function that it tests for, which is placed if it has been seen. */
static struct error *place_inlined_target(struct placer *placer, uint32_t guard, uint32_t block,
                                          struct position call)
{
    const struct graph *graph = placer->graphs[AFTER];
    if (call.depth == MOST_INLINED_CALLS)
        return NULL;
    call.returns[call.depth++] = graph_successor(placer->graphs[BEFORE], call.block, EDGE_RESUME);
    for (uint32_t end = ARRAY_COUNT_UP_TO(graph->references, block, guard);
         end && graph->references.items[end - 1].block == guard; end--) {
        uint32_t entry = graph_block_at(graph, graph->references.items[end - 1].address);
        call.block = entry == NO_ID ? NO_ID : placer->translation->translated_blocks[entry].origin;
        TRY(place_exactly(placer, block, call));
    }
    return NULL;
}

static struct error *place_target(struct placer *placer, uint32_t guard, uint32_t block,
                                  struct position transfer)
{
    const struct graph *original = placer->graphs[BEFORE];
    if (original->blocks.items[transfer.block].end == END_INDIRECT_JUMP) {
        FOR_EDGES(edge, original, transfer.block) {
            struct position target = transfer;
            target.block = edge->to;
            TRY(place_exactly(placer, block, target));
        }
        return NULL;
    }
    if (placer->graphs[AFTER]->signatures.items[block].exact != placer->call_signature)
        return place_inlined_target(placer, guard, block, transfer);
    place_part(placer, block, transfer.block);
    return ARRAY_PUSH(placer->leads, (struct lead){block, transfer});
}

struct error *place_promotion(struct placer *placer, uint32_t block, struct position start)
{
    struct fit fit;
    struct chain chain = {0};
    if (is_placed(placer, block) || placer_block(placer, AFTER, block)->end != END_BRANCH ||
        !fit_loosely(placer, block, start, &fit))
        return NULL;
    enum block_end end = placer_block(placer, BEFORE, fit.end.block)->end;
    if ((end != END_INDIRECT_CALL && end != END_INDIRECT_JUMP) ||
        !find_chain(placer, block, fit.end.block, &chain))
        return NULL;

    TRY(place_fit(placer, &fit, TRANSLATED_EDITED));
    placer->translation->translated_blocks[block].is_unfinished = true;
    for (uint32_t index = 1; index < chain.count; index++) {
        place_part(placer, chain.blocks[index], fit.end.block);
        FOR_EDGES(edge, placer->graphs[AFTER], chain.blocks[index - 1]) {
            uint32_t target = skip_layout(placer->graphs[AFTER], edge->to);
            if (target != NO_ID && target != chain.blocks[index])
                TRY(place_target(placer, chain.blocks[index - 1], target, fit.end));
        }
    }
    return ARRAY_PUSH(placer->leads, (struct lead){chain.blocks[chain.count - 1], fit.end});
}
