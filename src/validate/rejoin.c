/*
 * Steps over noise. Both traces are read as blocks of the original. Each stops only in the frame in
 * which they parted, and the one that is behind in the graph goes on, until both are at one block
 * after the loop that they parted in, or have returned to one.
 */
#include "validate/loops.h"
#include "validate/placer.h"
#include "validate/walker.h"

enum {
    /* Calls that never return, as between coroutines, must not use up the memory. */
    MOST_CALLS = 1 << 20
};

struct location {
    uint32_t module, block;
};

struct strand {
    ARRAY(struct location) calls; /* that are open above the frame */
    enum side side;
    struct location at;
    bool has_left;  /* the frame has returned or was unwound */
    bool has_ended; /* the walker's step is no block */
};

struct rejoining {
    struct walker *walker;
    struct strand strands[SIDES];
    struct divergence *divergence;
};

static void rejoining_free(struct rejoining *rejoining)
{
    FOR_SIDES(side)
        ARRAY_FREE(rejoining->strands[side].calls);
}

static const struct graph *graph_of(const struct walker *walker, enum side side, uint32_t module)
{
    return walker->rules->comparison->recordings[side]->modules.items[module].graph;
}

static const struct translation *translation_of(const struct walker *walker, uint32_t module)
{
    return walker->rules->comparison->pairs->list.items[module].translation;
}

/* Whether a trace that goes to `target` shows `at` next. */
static bool shows_as(const struct walker *walker, struct location target, struct location at)
{
    const struct translation *translation = translation_of(walker, at.module);
    uint32_t block = skip_layout(graph_of(walker, BEFORE, target.module), target.block);
    return target.module == at.module && block < translation->block_counts[BEFORE] &&
           (block == at.block || translation_agrees(translation, at.block, block));
}

static bool has_edge(const struct walker *walker, struct location from, unsigned kinds,
                     struct location to)
{
    FOR_EDGES(edge, graph_of(walker, BEFORE, from.module), from.block)
        if (kinds >> edge->kind & 1 &&
            shows_as(walker, (struct location){from.module, edge->to}, to))
            return true;
    return false;
}

static bool starts_function(const struct walker *walker, struct location at)
{
    const struct graph *graph = graph_of(walker, BEFORE, at.module);
    const struct block *block = &graph->blocks.items[at.block];
    return block->flags & BLOCK_ENTRY ||
           skip_layout(graph, graph->functions.items[block->function].entry) == at.block;
}

static bool share_function(const struct walker *walker, struct location left, struct location right)
{
    const struct block *blocks = graph_of(walker, BEFORE, left.module)->blocks.items;
    return left.module == right.module &&
           blocks[left.block].function == blocks[right.block].function;
}

/* Keeps the strand's calls up to date as control goes to `to`. */
static struct error *arrive(const struct walker *walker, struct strand *strand, struct location to)
{
    enum {
        RETURNING = 1 << EDGE_RESUME | 1 << EDGE_UNWIND
    };
    struct location from = strand->at;
    enum block_end end = graph_of(walker, BEFORE, from.module)->blocks.items[from.block].end;
    __auto_type calls = &strand->calls;
    strand->at = to;
    if ((end == END_CALL || end == END_INDIRECT_CALL) && calls->count < MOST_CALLS)
        TRY(ARRAY_PUSH(*calls, from));
    if (has_edge(walker, from, end == END_SYSTEM ? ~0U : ~(unsigned)RETURNING, to))
        return NULL;
    if (calls->count && has_edge(walker, calls->items[calls->count - 1], RETURNING, to)) {
        calls->count--;
        return NULL;
    }
    if (starts_function(walker, to) ||
        (end == END_INDIRECT_JUMP && share_function(walker, from, to))) {
        strand->has_left = end == END_RETURN && !calls->count;
        return NULL;
    }
    /* An exception or a longjmp. */
    while (calls->count)
        if (share_function(walker, calls->items[--calls->count], to))
            return NULL;
    strand->has_left = true;
    return NULL;
}

/* Where the original's code leads if the rewritten block `from` goes to `to`; NO_ID if not known.
 */
static uint32_t expect(const struct walker *walker, const struct common_block *from, uint32_t to)
{
    const struct graph *graphs[SIDES];
    const struct block *blocks[SIDES];
    FOR_SIDES(side) {
        graphs[side] = graph_of(walker, side, from->modules[side]);
        blocks[side] = &graphs[side]->blocks.items[from->blocks[side]];
    }
    if (runs_on(blocks[BEFORE]) && runs_on(blocks[AFTER]))
        return sure_successor(graphs[BEFORE], from->blocks[BEFORE]);
    if (blocks[BEFORE]->end == END_CALL && blocks[AFTER]->end == END_CALL)
        return graph_successor(graphs[BEFORE], from->blocks[BEFORE], EDGE_CALL);
    if (blocks[BEFORE]->end != END_BRANCH)
        return NO_ID;
    FOR_EDGES(edge, graphs[BEFORE], from->blocks[BEFORE])
        if (cause_of_turn(walker->rules->comparison, from, (uint32_t[]){edge->to, to}) ==
            CAUSE_DATA)
            return graph_successor(graphs[BEFORE], from->blocks[BEFORE],
                                   edge->kind == EDGE_JUMP ? EDGE_FALL : EDGE_JUMP);
    return NO_ID;
}

/* Noise excuses which way a branch goes, but not where a way leads. */
static void check_turn(struct rejoining *rejoining, const struct common_block *from, uint32_t first,
                       struct location to)
{
    const struct walker *walker = rejoining->walker;
    uint32_t module = from->modules[BEFORE];
    const struct translation *translation = translation_of(walker, module);
    uint32_t expected = skip_layout(graph_of(walker, BEFORE, module), expect(walker, from, first));
    if (expected >= translation->block_counts[BEFORE] ||
        shows_as(walker, (struct location){module, expected}, to) ||
        walker->rules->modules[module].is_silent[expected] ||
        translation->flags[expected] & ORIGINAL_OPTIONAL)
        return;
    *rejoining->divergence = (struct divergence){
        .exists = true,
        .cause = CAUSE_CODE,
        .common = {*from},
        .common_count = 1,
        .next = {{.kind = STEP_BLOCK, .module = module, .block = expected}, walker->steps[AFTER]},
    };
}

/* A handler that runs amid noise is left out with it. */
static bool is_in_handler(const struct validation_step *step, uint32_t *depth)
{
    bool was_in = *depth;
    *depth += (step->kind == STEP_SIGNAL) - (step->kind == STEP_SIGNAL_RETURN && was_in);
    return (was_in || *depth) && step->kind < STEP_EXEC;
}

static bool read_original(struct walker *walker, bool is_first, struct location *at)
{
    if (!is_first)
        walker_advance_original(walker);
    for (uint32_t depth = 0; is_in_handler(&walker->steps[BEFORE], &depth);)
        walker_advance_original(walker);
    *at = (struct location){walker->steps[BEFORE].module, walker->steps[BEFORE].block};
    return walker->steps[BEFORE].kind == STEP_BLOCK;
}

/* Goes to the next rewritten block that holds any. Gives the first block on the way, if all are
 * known. */
static uint32_t find_holder(struct walker *walker)
{
    struct progress *progress = &walker->progress;
    uint32_t first = NO_ID, depth = 0;
    for (bool is_plain = !progress->is_unfinished;;) {
        const struct module_pair *pair = walker_advance_rewritten(walker);
        const struct validation_step *step = &walker->steps[AFTER];
        if (is_in_handler(step, &depth)) {
            is_plain = false;
            continue;
        }
        if (!pair)
            return NO_ID;
        const struct translated_block *translated =
            &pair->translation->translated_blocks[step->block];
        if (progress->pieces_left && progress->pair == pair &&
            progress->next_piece == step->block) {
            progress->pieces_left--;
            progress->block = step->block;
            progress->next_piece = translated->next;
            first = NO_ID;
            continue;
        }
        first = first == NO_ID ? step->block : first;
        is_plain &= pair == progress->pair;
        if (translated->held_count)
            return is_plain && !progress->pieces_left && !translated->is_guess ? first : NO_ID;
        is_plain &= translated_is_silent(translated);
    }
}

static void note_edit(struct walker *walker, uint32_t module, uint32_t rewritten)
{
    walker->has_passed_edit |= translation_doubts(translation_of(walker, module), rewritten);
}

/* The block is the next to be ticked off. At first, that is the one that did not agree. */
static bool read_rewritten(struct rejoining *rejoining, bool is_first, struct location *at)
{
    struct walker *walker = rejoining->walker;
    struct progress *progress = &walker->progress;
    const struct validation_step *step = &walker->steps[AFTER];
    if (is_first && step->kind != STEP_BLOCK)
        return false;
    struct location last = rejoining->strands[AFTER].at;
    progress->next_held += !is_first;
    uint32_t first = NO_ID;
    struct common_block from = {0};
    if (progress->next_held >= progress->end_held) {
        first = find_holder(walker);
        if (step->kind != STEP_BLOCK)
            return false;
        from = (struct common_block){{last.module, step->module}, {last.block, progress->block}};
        const struct module_pairs *pairs = walker->rules->comparison->pairs;
        walker_begin_block(walker, &pairs->list.items[pairs->of_rewritten[step->module]]);
    }
    note_edit(walker, progress->pair->modules[BEFORE], progress->block);
    *at = (struct location){progress->pair->modules[BEFORE],
                            progress->pair->translation->held.items[progress->next_held]};
    if (first != NO_ID && !is_first)
        check_turn(rejoining, &from, first, *at);
    return true;
}

static bool has_found_fault(const struct rejoining *rejoining)
{
    return rejoining->divergence->cause == CAUSE_CODE;
}

/* Moves to the strand's next block in the frame, or to the first after it. */
static struct error *advance(struct rejoining *rejoining, struct strand *strand, bool is_first)
{
    struct walker *walker = rejoining->walker;
    strand->has_left = false;
    for (; !has_found_fault(rejoining); is_first = false) {
        struct location at;
        strand->has_ended = strand->side == BEFORE ? !read_original(walker, is_first, &at)
                                                   : !read_rewritten(rejoining, is_first, &at);
        if (strand->has_ended)
            break;
        /* The original's trace passes over these. */
        if (walker->rules->modules[at.module].is_silent[at.block])
            continue;
        TRY(arrive(walker, strand, at));
        if (!strand->calls.count)
            break;
    }
    return NULL;
}

static uint32_t rank_of(const struct walker *walker, struct location at)
{
    return walker->rules->modules[at.module].ranks[at.block];
}

static struct error *rank_modules(const struct walker *walker)
{
    for (uint32_t module = 0; module < walker->rules->comparison->pairs->list.count; module++)
        if (!walker->rules->modules[module].ranks)
            TRY(loops_rank_blocks(graph_of(walker, BEFORE, module),
                                  &walker->rules->modules[module].ranks));
    return NULL;
}

static bool is_in_frame(const struct strand *strand)
{
    return !strand->has_left && !strand->has_ended;
}

/* The strand that has to go on, or NULL if neither can. `loop` is the rank to get past. */
static struct strand *choose_strand(struct rejoining *rejoining, uint32_t *loop, bool *have_met)
{
    const struct walker *walker = rejoining->walker;
    struct strand *original = &rejoining->strands[BEFORE], *rewritten = &rejoining->strands[AFTER];
    FOR_SIDES(side) {
        struct strand *strand = &rejoining->strands[side];
        if (is_in_frame(strand) && rank_of(walker, strand->at) == *loop)
            return strand;
    }
    *have_met = original->has_ended || rewritten->has_ended
                    ? original->has_ended == rewritten->has_ended
                    : shows_as(walker, original->at, rewritten->at);
    if (*have_met)
        return NULL;
    if (is_in_frame(original) && is_in_frame(rewritten)) {
        uint32_t rank = rank_of(walker, original->at), other = rank_of(walker, rewritten->at);
        *loop = rank == other ? rank : *loop;
        return rank >= other ? original : rewritten;
    }
    if (is_in_frame(original) || is_in_frame(rewritten))
        return is_in_frame(original) ? original : rewritten;
    /* Untraced code, such as qsort(), may call back more often in one run. */
    FOR_SIDES(side) {
        struct strand *strand = &rejoining->strands[side];
        if (!strand->has_ended && starts_function(walker, strand->at))
            return strand;
    }
    return NULL;
}

struct error *walker_rejoin(struct walker *walker, struct divergence *divergence)
{
    const struct common_block *last =
        &walker->common[(walker->common_count - 1) % MOST_COMMON_BLOCKS];
    struct location start = {last->modules[BEFORE], last->blocks[BEFORE]};
    CLEANUP(rejoining_free) struct rejoining rejoining = {walker, .divergence = divergence};
    TRY(rank_modules(walker));
    note_edit(walker, start.module, last->blocks[AFTER]);
    FOR_SIDES(side) {
        rejoining.strands[side] = (struct strand){.side = side, .at = start};
        TRY(advance(&rejoining, &rejoining.strands[side], true));
    }
    uint32_t loop = rank_of(walker, start);
    bool have_met = false;
    for (struct strand *strand;
         !has_found_fault(&rejoining) && (strand = choose_strand(&rejoining, &loop, &have_met));)
        TRY(advance(&rejoining, strand, false));
    divergence->exists = !have_met;
    return NULL;
}
