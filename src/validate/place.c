/*
 * Places rewritten blocks, and spreads from them along the edges. An edge only suggests where to
 * look: the instructions decide, so that an edge that a rewriter got wrong is not taken on trust.
 */
#include "validate/placer.h"

enum {
    /* Beyond this, a table's target is only compared with the one in the same place. */
    MOST_TABLE_CANDIDATES = 256,
};

/* The best of the original blocks that a rewritten one could be. */
struct choice {
    uint32_t block;
    unsigned score;
    struct fit fit;
    /* The next best, if none fits exactly: the block has added code, or is that and leads to `end`.
     */
    uint64_t added_score;
    struct fit added_fit;
    uint32_t end;
};

static struct position moved(struct position position, uint32_t block)
{
    position.block = block;
    return position;
}

struct error *place_fit(struct placer *placer, const struct fit *fit, enum translated_kind kind)
{
    struct translation *translation = placer->translation;
    struct translated_block *translated = &translation->translated_blocks[fit->block];
    bool is_left_behind =
        !placer->hints[fit->block] && placer_block(placer, AFTER, fit->block)->address ==
                                          placer_block(placer, BEFORE, fit->held[0])->address;
    translated->kind = kind;
    translated->origin = fit->held[0];
    translated->first_held = translation->held.count;
    translated->held_count = fit->held_count;
    translated->piece_count = fit->piece_count;
    for (uint32_t index = 0; index < fit->held_count; index++) {
        TRY(ARRAY_PUSH(translation->held, fit->held[index]));
        translation->flags[fit->held[index]] |= is_left_behind ? 0 : ORIGINAL_HELD;
    }
    for (uint32_t index = 0; index < fit->piece_count; index++) {
        translated = &translation->translated_blocks[translated->next];
        translated->is_piece = true;
        if (translated->kind == TRANSLATED_NONE)
            translated->origin = fit->held[fit->held_count - 1];
    }
    return NULL;
}

void place_part(struct placer *placer, uint32_t block, uint32_t origin)
{
    struct translated_block *translated = &placer->translation->translated_blocks[block];
    enum block_end end = placer_block(placer, AFTER, block)->end;
    translated->kind = TRANSLATED_PART;
    translated->is_guess = false;
    translated->origin = origin;
    translated->held_count = translated->piece_count = 0;
    translated->is_unfinished =
        end != placer_block(placer, BEFORE, origin)->end || end == END_FALL || end == END_JUMP;
}

static struct choice start_choice(const struct placer *placer, uint32_t block)
{
    block = skip_layout(placer->graphs[AFTER], block);
    return (struct choice){.block = block == NO_ID || is_placed(placer, block) ? NO_ID : block,
                           .end = NO_ID};
}

/* Of two blocks that are both there, the one that comes first is next, or else the longer. */
static void consider_added_code(const struct placer *placer, struct choice *choice,
                                struct position start, bool is_expected)
{
    const struct translation *translation = placer->translation;
    uint32_t original = skip_layout(placer->graphs[BEFORE], start.block);
    uint32_t end = skip_added_code(placer, choice->block);
    struct fit fit;
    /* Of functions that were folded, the map has said which one this is. */
    if (placer->is_vouched_for[choice->block] &&
        placer_block(placer, AFTER, choice->block)->flags & BLOCK_ENTRY &&
        graph_block_at(placer->graphs[BEFORE], placer->hints[choice->block]) != start.block)
        return;
    if (original != NO_ID && end != NO_ID && translation->translated_blocks[end].held_count &&
        translation->translated_blocks[end].origin == original &&
        (is_expected || is_known_addition(placer, choice->block)))
        choice->end = end;
    if (!fit_with_added_code(placer, choice->block, start, &fit))
        return;
    uint64_t score =
        (uint64_t)(MOST_PIECES - fit.passed_count) << 32 | (2 * fit.found_count + is_expected);
    if (score > choice->added_score) {
        choice->added_score = score;
        choice->added_fit = fit;
    }
}

static void consider(const struct placer *placer, struct choice *choice, struct position start,
                     bool is_expected)
{
    struct fit fit;
    if (choice->block == NO_ID)
        return;
    if (placer->takes_added_code)
        consider_added_code(placer, choice, start, is_expected);
    if (!fit_exactly(placer, choice->block, start, &fit))
        return;
    unsigned score = 1 + is_expected + 2 * fit.has_same_details;
    if (score > choice->score) {
        choice->score = score;
        choice->fit = fit;
    }
}

static struct error *settle(struct placer *placer, const struct choice *choice)
{
    if (!choice->score && choice->added_score)
        return place_with_added_code(placer, choice->block, &choice->added_fit);
    if (!choice->score && choice->end != NO_ID)
        place_added_up_to(placer, choice->block, choice->end);
    if (!choice->score)
        return NULL;
    TRY(place_fit(placer, &choice->fit, TRANSLATED_EXACT));
    return ARRAY_PUSH(placer->leads, (struct lead){choice->fit.last, choice->fit.end});
}

struct error *place_exactly(struct placer *placer, uint32_t block, struct position start)
{
    struct choice choice = start_choice(placer, block);
    consider(placer, &choice, start, true);
    return settle(placer, &choice);
}

/* A map may give the address of the original's start for each of its parts. */
static struct error *place_further_parts(struct placer *placer, uint32_t head, uint32_t block,
                                         struct position origin)
{
    const struct translated_block *translated_blocks = placer->translation->translated_blocks;
    FOR_EDGES(edge, placer->graphs[AFTER], block) {
        uint32_t next = skip_layout(placer->graphs[AFTER], edge->to);
        if (next == NO_ID || next == head ||
            placer->hints[next] != placer_block(placer, BEFORE, origin.block)->address ||
            (is_placed(placer, next) && translated_blocks[next].kind != TRANSLATED_EDITED))
            continue;
        place_part(placer, next, origin.block);
        TRY(translated_blocks[next].is_unfinished
                ? place_further_parts(placer, head, next, origin)
                : ARRAY_PUSH(placer->leads, (struct lead){next, origin}));
    }
    return NULL;
}

/* How many instructions the rewritten block has more than those it would hold. */
static int64_t count_surplus(const struct placer *placer, const struct fit *fit)
{
    int64_t surplus = placer_block(placer, AFTER, fit->block)->instruction_count;
    for (uint32_t index = 0; index < fit->held_count; index++) {
        const struct block *block = placer_block(placer, BEFORE, fit->held[index]);
        surplus -=
            block->instruction_count - (index + 1 < fit->held_count && block->end != END_FALL);
    }
    return surplus;
}

static bool follows_dead_code(const struct graph *graph, uint32_t block)
{
    uint64_t address = graph->blocks.items[block].address;
    uint32_t count = ARRAY_COUNT_UP_TO(graph->unexplained, address, address);
    const struct range *range = count ? &graph->unexplained.items[count - 1] : NULL;
    return range && range->address + range->size == address;
}

struct error *place_loosely(struct placer *placer, uint32_t block, struct position start)
{
    TRY(place_promotion(placer, block, start));
    struct fit fit;
    struct translated_block *translated = &placer->translation->translated_blocks[block];
    if (!translated_is_unexplained(translated) || !fit_loosely(placer, block, start, &fit))
        return NULL;
    bool ends_alike = fit_ends_alike(placer, &fit);
    bool is_open = runs_on(placer_block(placer, AFTER, block));
    int64_t surplus = placer->is_vouched_for[block] ? 0 : count_surplus(placer, &fit);
    /* If the only jump to a block now lands inside it, its start is left behind as dead code. */
    if (surplus < 0 && follows_dead_code(placer->graphs[AFTER], block)) {
        translated->is_piece = true;
        translated->origin = fit.held[0];
    } else {
        TRY(place_fit(placer, &fit, TRANSLATED_EDITED));
        translated->is_unfinished = !ends_alike || is_open;
        translated->is_guess = surplus != 0;
    }
    if (!ends_alike)
        return place_further_parts(placer, block, block, fit.end);
    if (is_open)
        fit.end.block = sure_successor(placer->graphs[BEFORE], fit.end.block);
    return ARRAY_PUSH(placer->leads, (struct lead){block, fit.end});
}

static struct error *follow_branch(struct placer *placer, struct lead lead)
{
    const struct graph *original = placer->graphs[BEFORE];
    bool is_inverted = placer_block(placer, AFTER, lead.last)->condition !=
                       placer_block(placer, BEFORE, lead.end.block)->condition;
    FOR_EDGES(edge, placer->graphs[AFTER], lead.last) {
        struct choice choice = start_choice(placer, edge->to);
        struct position expected = moved(lead.end, NO_ID);
        FOR_EDGES(way, original, lead.end.block) {
            bool is_expected = (way->kind != edge->kind) == is_inverted;
            consider(placer, &choice, moved(lead.end, way->to), is_expected);
            if (is_expected)
                expected.block = way->to;
        }
        TRY(settle(placer, &choice));
        if (choice.block == NO_ID)
            continue;
        TRY(place_promotion(placer, choice.block, expected));
        if (edge->to == choice.block && !is_placed(placer, choice.block))
            TRY(ARRAY_PUSH(placer->misfits, (struct lead){choice.block, expected}));
    }
    return NULL;
}

static struct error *follow_table(struct placer *placer, struct lead lead)
{
    const struct graph *original = placer->graphs[BEFORE], *rewritten = placer->graphs[AFTER];
    uint32_t first = original->blocks.items[lead.end.block].first_edge;
    uint32_t count = graph_edges_end(original, lead.end.block) - first, place = 0;
    FOR_EDGES(edge, rewritten, lead.last) {
        struct choice choice = start_choice(placer, edge->to);
        if (place < count)
            consider(placer, &choice, moved(lead.end, original->edges.items[first + place].to),
                     true);
        for (uint32_t other = 0; count <= MOST_TABLE_CANDIDATES && other < count &&
                                 choice.block != NO_ID && !choice.fit.has_same_details;
             other++)
            consider(placer, &choice, moved(lead.end, original->edges.items[first + other].to),
                     false);
        TRY(settle(placer, &choice));
        place++;
    }
    return NULL;
}

struct error *follow_to(struct placer *placer, uint32_t block, struct position start)
{
    TRY(place_exactly(placer, block, start));
    block = skip_layout(placer->graphs[AFTER], block);
    return block == NO_ID ? NULL : place_promotion(placer, block, start);
}

static struct error *follow_or_note(struct placer *placer, uint32_t block, struct position start)
{
    TRY(follow_to(placer, block, start));
    return block == NO_ID || is_placed(placer, block)
               ? NULL
               : ARRAY_PUSH(placer->misfits, (struct lead){block, start});
}

static struct error *follow_call(struct placer *placer, struct lead lead)
{
    const struct graph *original = placer->graphs[BEFORE], *rewritten = placer->graphs[AFTER];
    uint32_t caller = lead.end.block, callee = graph_successor(original, caller, EDGE_CALL);
    struct position after = moved(lead.end, graph_successor(original, caller, EDGE_RESUME));
    enum block_end end = original->blocks.items[caller].end;
    if ((end == END_JUMP || end == END_INDIRECT_JUMP) && after.depth) {
        callee = sure_successor(original, caller);
        after.block = after.returns[--after.depth];
    }
    TRY(follow_to(placer, graph_successor(rewritten, lead.last, EDGE_CALL),
                  (struct position){.block = callee}));
    TRY(follow_to(placer, graph_successor(rewritten, lead.last, EDGE_UNWIND),
                  moved(lead.end, graph_successor(original, caller, EDGE_UNWIND))));
    return follow_or_note(placer, graph_successor(rewritten, lead.last, EDGE_RESUME), after);
}

static struct error *follow_lead(struct placer *placer, struct lead lead)
{
    switch (placer_block(placer, AFTER, lead.last)->end) {
    case END_FALL:
    case END_JUMP:
        return follow_or_note(placer, sure_successor(placer->graphs[AFTER], lead.last), lead.end);
    case END_BRANCH:
        return follow_branch(placer, lead);
    case END_INDIRECT_JUMP:
        return follow_table(placer, lead);
    case END_CALL:
    case END_INDIRECT_CALL:
    case END_SYSTEM:
        return follow_call(placer, lead);
    default:
        return NULL;
    }
}

struct error *follow_leads(struct placer *placer)
{
    while (placer->followed < placer->leads.count)
        TRY(follow_lead(placer, placer->leads.items[placer->followed++]));
    return NULL;
}
