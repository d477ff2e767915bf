/*
 * Lines up straight runs of code. Signatures are sums over instructions and ignore jumps, so runs
 * that were only split, joined, moved through a trampoline or inlined have equal sums.
 */
#include "validate/placer.h"

enum {
    MOST_LAYOUT_BLOCKS = 64,
    BEST_SCORE = 4,
};

/* The rewritten blocks that must follow each other, with the sums up to each. */
struct stretch {
    uint32_t blocks[MOST_PIECES + 1], sums[MOST_PIECES + 1], details[MOST_PIECES + 1];
    uint32_t count;
};

uint32_t sure_successor(const struct graph *graph, uint32_t block)
{
    const struct block *from = &graph->blocks.items[block];
    if (!runs_on(from))
        return NO_ID;
    return graph_successor(graph, block, from->end == END_FALL ? EDGE_FALL : EDGE_JUMP);
}

uint32_t skip_layout(const struct graph *graph, uint32_t block)
{
    for (unsigned step = 0; block != NO_ID && step < MOST_LAYOUT_BLOCKS; step++) {
        if (!is_layout(graph, block))
            return block;
        block = sure_successor(graph, block);
    }
    return NO_ID;
}

static void measure_stretch(const struct placer *placer, uint32_t block, struct stretch *stretch)
{
    uint32_t sum = 0, details = 0;
    for (stretch->count = 0; block != NO_ID && stretch->count <= MOST_PIECES; stretch->count++) {
        stretch->blocks[stretch->count] = block;
        stretch->sums[stretch->count] = sum += placer->graphs[AFTER]->signatures.items[block].exact;
        stretch->details[stretch->count] = details += placer->details[AFTER][block];
        block = placer->translation->translated_blocks[block].next;
    }
}

/* Keeps the best way in which a stretch lines up with the original. */
struct search {
    const struct placer *placer;
    struct stretch stretch;
    struct fit trial, *best;
    uint32_t details;
    unsigned best_score;
    bool has_just_called; /* the code may as well have been cut before a call that it still has */
};

/*
 * Looks for the piece that has the same sum and ends as `end`, where END_FALL is any running on.
 * One call is as good as another in a sum, so the callee's name and then brevity decide.
 */
static void offer(struct search *search, uint32_t sum, enum block_end end)
{
    const struct placer *placer = search->placer;
    const struct stretch *stretch = &search->stretch;
    for (uint32_t index = 0; index < stretch->count; index++) {
        uint32_t last = stretch->blocks[index];
        const struct block *block = placer_block(placer, AFTER, last);
        if (stretch->sums[index] != sum || (runs_on(block) ? END_FALL : block->end) != end)
            continue;
        uint32_t callee = end == END_CALL ? placer->callees[AFTER][last] : 0;
        bool has_same_details =
            stretch->details[index] == search->details &&
            (end != END_CALL || callee == placer->callees[BEFORE][search->trial.end.block]);
        unsigned score = 1 + 2 * has_same_details + (index == 0 || callee);
        if (end == END_FALL && search->has_just_called)
            score = 1;
        if (score <= search->best_score)
            return;
        search->best_score = score;
        *search->best = search->trial;
        search->best->last = last;
        search->best->piece_count = index;
        search->best->has_same_details = has_same_details;
    }
}

/* Moves on as if calls were inlined, and takes what that removes out of `sum`. */
static bool advance(const struct placer *placer, struct position *position, uint32_t *sum)
{
    const struct graph *graph = placer->graphs[BEFORE];
    uint32_t block = position->block;
    enum block_end end = graph->blocks.items[block].end;
    if (end == END_CALL && position->depth < MOST_INLINED_CALLS) {
        *sum -= placer->call_signature;
        position->returns[position->depth++] = graph_successor(graph, block, EDGE_RESUME);
        position->block = graph_successor(graph, block, EDGE_CALL);
    } else if (end == END_RETURN && position->depth) {
        *sum -= placer->return_signature;
        position->block = position->returns[--position->depth];
    } else {
        position->block = sure_successor(graph, block);
    }
    return position->block != NO_ID;
}

/* An inlined lone return leaves nothing, and the code after the call is shared by all returns. */
static bool leaves_code(const struct placer *placer, const struct position *position)
{
    const struct graph *graph = placer->graphs[BEFORE];
    return !is_layout(graph, position->block) &&
           !(position->depth &&
             graph->signatures.items[position->block].exact == placer->return_signature);
}

bool fit_exactly(const struct placer *placer, uint32_t block, struct position start,
                 struct fit *fit)
{
    const struct graph *graph = placer->graphs[BEFORE];
    struct search search = {.placer = placer, .trial = {.block = block, .end = start}, .best = fit};
    struct fit *trial = &search.trial;
    measure_stretch(placer, block, &search.stretch);
    uint32_t sum = 0;
    for (unsigned step = 0;
         step < MOST_HELD && trial->end.block != NO_ID && search.best_score < BEST_SCORE; step++) {
        uint32_t current = trial->end.block;
        const struct block *original = &graph->blocks.items[current];
        bool is_held = leaves_code(placer, &trial->end);
        if (is_held)
            trial->held[trial->held_count++] = current;
        sum += graph->signatures.items[current].exact;
        search.details += placer->details[BEFORE][current];
        if (is_held && !runs_on(original))
            offer(&search, sum, original->end);
        /* The tail call of an inlined function becomes a call. */
        if (original->end == END_JUMP && trial->end.depth) {
            if (!trial->held_count)
                trial->held[trial->held_count++] = current;
            offer(&search, sum + placer->call_signature, END_CALL);
        }
        search.has_just_called = original->end == END_CALL;
        if (!advance(placer, &trial->end, &sum) && !runs_on(original))
            break;
        if (trial->held_count)
            offer(&search, sum, END_FALL);
    }
    return search.best_score > 0;
}

bool fit_ends_alike(const struct placer *placer, const struct fit *fit)
{
    const struct block *rewritten = placer_block(placer, AFTER, fit->last);
    const struct block *original = placer_block(placer, BEFORE, fit->end.block);
    if (runs_on(rewritten))
        return runs_on(original);
    /* An inlined function, or an import stub, that ends by jumping through a pointer. */
    if (original->end == END_INDIRECT_JUMP && fit->end.depth)
        return rewritten->end == END_INDIRECT_CALL;
    return rewritten->end == original->end;
}

/* Goes on from a fit that ends in a call, in case the callee was inlined. */
static bool fit_through_call(const struct placer *placer, struct fit *fit)
{
    uint32_t sum = 0;
    for (unsigned step = fit->held_count; step < MOST_HELD && advance(placer, &fit->end, &sum);
         step++) {
        if (!leaves_code(placer, &fit->end))
            continue;
        fit->held[fit->held_count++] = fit->end.block;
        if (fit_ends_alike(placer, fit))
            return true;
    }
    return false;
}

bool fit_loosely(const struct placer *placer, uint32_t block, struct position start,
                 struct fit *fit)
{
    const struct graph *graph = placer->graphs[BEFORE];
    *fit = (struct fit){.block = block, .last = block, .end = start};
    bool must_transfer = !runs_on(placer_block(placer, AFTER, block));
    for (uint32_t next = skip_layout(graph, start.block); next != NO_ID;) {
        fit->end.block = fit->held[fit->held_count++] = next;
        next = skip_layout(graph, sure_successor(graph, next));
        if (!must_transfer || fit->held_count == MOST_HELD ||
            (next != NO_ID && placer->translation->flags[next] & ORIGINAL_HELD))
            break;
    }
    if (!fit->held_count)
        return false;
    struct fit longer = *fit;
    if (must_transfer && !fit_ends_alike(placer, fit) &&
        graph->blocks.items[fit->end.block].end == END_CALL && fit_through_call(placer, &longer))
        *fit = longer;
    return true;
}
