/*
 * Recognises instrumentation. A rewritten block holds original ones with added code if it has all
 * their instructions in their order, and ends as they do. What leads straight to it without any of
 * them, such as a counter on an edge or the call of a hook, is added as a whole.
 */
#include <sys/param.h>

#include "arch/normalise.h"
#include "validate/placer.h"

/* Linkers pad an access to thread storage with prefixes, which a rewriter drops. */
#define PADDING "\x66\x66\x66"
#define PADDED_ACCESS PADDING "\x64\x48"

/* Reads the signatures of a block's instructions, but for nops and direct jumps, which have none.
 */
struct instruction_reader {
    const uint8_t *bytes;
    size_t available;
    uint64_t address, end;
    struct range absolute;
};

static struct instruction_reader read_block(const struct placer *placer, enum side side,
                                            uint32_t id)
{
    const struct graph *graph = placer->graphs[side];
    const struct block *block = &graph->blocks.items[id];
    struct instruction_reader reader = {.address = block->address,
                                        .end = block->address + block->size};
    reader.bytes = binary_bytes_at(placer->binaries[side], block->address, &reader.available);
    /* A constant must pass for an address in both files or in neither. */
    uint64_t base = MIN(placer->graphs[BEFORE]->base, placer->graphs[AFTER]->base);
    uint64_t end = MAX(placer->graphs[BEFORE]->end, placer->graphs[AFTER]->end);
    if (!placer->binaries[side]->is_position_independent)
        reader.absolute = (struct range){base, end - base + 1};
    return reader;
}

static void skip_bytes(struct instruction_reader *reader, size_t count)
{
    reader->bytes += count;
    reader->available -= count;
    reader->address += count;
}

/* 0 at the end. */
static uint32_t next_instruction(struct instruction_reader *reader)
{
    struct normal_instruction normal = {0};
    while (!normal.signature.exact && reader->bytes && reader->address < reader->end) {
        if (reader->available >= strlen(PADDED_ACCESS) &&
            memcmp(reader->bytes, PADDED_ACCESS, strlen(PADDED_ACCESS)) == 0)
            skip_bytes(reader, strlen(PADDING));
        if (!instruction_normalise(reader->bytes, reader->available, reader->address,
                                   reader->absolute, &normal))
            return 0;
        skip_bytes(reader, normal.size);
    }
    return normal.signature.exact;
}

/* Whether nothing says that the block has a counterpart. */
static bool is_free(const struct placer *placer, uint32_t block)
{
    return block != NO_ID &&
           (translated_is_unexplained(&placer->translation->translated_blocks[block]) ||
            placer->translation->translated_blocks[block].kind == TRANSLATED_ADDED);
}

/* The function that the block calls or jumps to, if the original has none like it; or NO_ID. */
static uint32_t find_hook(const struct placer *placer, uint32_t block)
{
    const struct graph *graph = placer->graphs[AFTER];
    enum block_end end = graph->blocks.items[block].end;
    uint32_t callee = end == END_CALL   ? graph_successor(graph, block, EDGE_CALL)
                      : end == END_JUMP ? graph_successor(graph, block, EDGE_JUMP)
                                        : NO_ID;
    return callee != NO_ID && graph->blocks.items[callee].flags & BLOCK_ENTRY &&
                   !placer->has_partner[graph->blocks.items[callee].function] &&
                   is_free(placer, skip_layout(graph, callee))
               ? callee
               : NO_ID;
}

/* The block that must come next, once any hook has returned; or NO_ID. */
static uint32_t follow_straight(const struct placer *placer, uint32_t block)
{
    const struct graph *graph = placer->graphs[AFTER];
    bool calls_hook =
        graph->blocks.items[block].end == END_CALL && find_hook(placer, block) != NO_ID;
    return skip_layout(graph, calls_hook ? graph_successor(graph, block, EDGE_RESUME)
                                         : sure_successor(graph, block));
}

/* A place in the rewritten code, which moves on over blocks that must follow each other. */
struct scan {
    const struct placer *placer;
    uint32_t block, passed;
    struct instruction_reader reader;
    uint32_t found; /* instructions of the original */
    bool may_move;
};

static bool move_on(struct scan *scan)
{
    uint32_t next = follow_straight(scan->placer, scan->block);
    if (!scan->may_move || scan->passed == MOST_PIECES || !is_free(scan->placer, next))
        return false;
    scan->block = next;
    scan->passed++;
    scan->reader = read_block(scan->placer, AFTER, next);
    return true;
}

static bool find_instruction(struct scan *scan, uint32_t wanted)
{
    do {
        for (uint32_t signature; (signature = next_instruction(&scan->reader));)
            if (signature == wanted)
                return ++scan->found;
    } while (move_on(scan));
    return false;
}

/* An indirect transfer may have been handed to a hook, which makes it. */
static bool ends_like(const struct placer *placer, uint32_t block, enum block_end end)
{
    return placer_block(placer, AFTER, block)->end == end
               ? end != END_CALL || find_hook(placer, block) == NO_ID
               : (end == END_INDIRECT_CALL || end == END_INDIRECT_JUMP) &&
                     find_hook(placer, block) != NO_ID;
}

/* Finds the instructions of an original block. One that ends in a transfer uses up the block. */
static bool find_block(struct scan *scan, uint32_t original)
{
    const struct placer *placer = scan->placer;
    const struct block *block = placer_block(placer, BEFORE, original);
    struct instruction_reader reader = read_block(placer, BEFORE, original);
    reader.end -= runs_on(block) ? 0 : block->last_size;
    for (uint32_t wanted; (wanted = next_instruction(&reader));)
        if (!find_instruction(scan, wanted))
            return false;
    if (runs_on(block))
        return true;
    while (!ends_like(placer, scan->block, block->end))
        if (!move_on(scan))
            return false;
    return ++scan->found;
}

static uint32_t count_instructions(const struct placer *placer, enum side side, uint32_t block)
{
    struct instruction_reader reader = read_block(placer, side, block);
    uint32_t count = 0;
    while (next_instruction(&reader))
        count++;
    return count;
}

/* Added code may look like a short block, but that must lie where its other ways in meet. */
static void move_to_join(struct scan *scan, uint32_t original)
{
    const struct placer *placer = scan->placer;
    struct scan further = *scan;
    if (placer->ways_in[BEFORE][original] < 2)
        return;
    while (placer->ways_in[AFTER][further.block] < 2)
        if (!move_on(&further))
            return;
    *scan = further;
}

/* A rewriter adds the same few sequences everywhere. */
bool is_known_addition(const struct placer *placer, uint32_t block)
{
    const struct graph *graph = placer->graphs[AFTER];
    return runs_on(&graph->blocks.items[block]) &&
           map_get(&placer->additions, graph->signatures.items[block].exact) != NO_ID;
}

bool fit_with_added_code(const struct placer *placer, uint32_t block, struct position start,
                         struct fit *fit)
{
    const struct graph *graph = placer->graphs[BEFORE];
    uint32_t original = skip_layout(graph, start.block);
    if (original == NO_ID || !is_free(placer, block))
        return false;
    struct scan scan = {placer, block, .reader = read_block(placer, AFTER, block),
                        .may_move = true};
    move_to_join(&scan, original);
    while (is_known_addition(placer, scan.block))
        if (!move_on(&scan))
            return false;
    if (!find_block(&scan, original))
        return false;
    *fit = (struct fit){scan.block, scan.block, .held = {original}, .held_count = 1, .end = start};
    scan.may_move = false;
    while (runs_on(&graph->blocks.items[original])) {
        bool must_go_on = follow_straight(placer, scan.block) == NO_ID;
        uint32_t next = skip_layout(graph, sure_successor(graph, original));
        struct scan further = scan;
        if (next == NO_ID || fit->held_count == MOST_HELD ||
            (!must_go_on && placer->ways_in[BEFORE][next] > 1) || !find_block(&further, next)) {
            if (must_go_on && !runs_on(placer_block(placer, AFTER, scan.block)))
                return false;
            break;
        }
        scan = further;
        original = fit->held[fit->held_count++] = next;
    }
    fit->end.block =
        runs_on(&graph->blocks.items[original]) ? sure_successor(graph, original) : original;
    fit->found_count = scan.found;
    fit->passed_count = scan.passed;
    return placer->translation->translated_blocks[scan.block].kind != TRANSLATED_ADDED;
}

uint32_t skip_added_code(const struct placer *placer, uint32_t block)
{
    for (unsigned passed = 0; passed < MOST_PIECES && is_free(placer, block); passed++)
        block = follow_straight(placer, block);
    return is_free(placer, block) ? NO_ID : block;
}

static void mark_added(struct placer *placer, uint32_t block)
{
    struct translated_block *translated = &placer->translation->translated_blocks[block];
    translated->kind = TRANSLATED_ADDED;
    translated->added_count = placer_block(placer, AFTER, block)->instruction_count;
}

void place_added_up_to(struct placer *placer, uint32_t block, uint32_t end)
{
    for (; block != end; block = follow_straight(placer, block))
        mark_added(placer, block);
}

static struct error *learn_addition(struct placer *placer, const struct fit *fit)
{
    uint32_t addition = placer->graphs[AFTER]->signatures.items[fit->block].exact;
    for (uint32_t index = 0; index < fit->held_count; index++)
        addition -= placer->graphs[BEFORE]->signatures.items[fit->held[index]].exact;
    return map_put(&placer->additions, addition, fit->block);
}

struct error *place_with_added_code(struct placer *placer, uint32_t block, const struct fit *fit)
{
    const struct block *ours = placer_block(placer, BEFORE, fit->held[fit->held_count - 1]);
    const struct block *theirs = placer_block(placer, AFTER, fit->block);
    uint32_t count = count_instructions(placer, AFTER, fit->block);
    uint32_t added = count > fit->found_count ? count - fit->found_count : 0;
    place_added_up_to(placer, block, fit->block);
    TRY(place_fit(placer, fit, added ? TRANSLATED_EDITED : TRANSLATED_EXACT));
    placer->translation->translated_blocks[fit->block].added_count = added;
    /* Only a transfer makes it certain that this is the block. */
    if (added && !runs_on(ours))
        TRY(learn_addition(placer, fit));
    if (runs_on(ours) == runs_on(theirs))
        return ARRAY_PUSH(placer->leads, (struct lead){fit->block, fit->end});
    /* It ends by calling a hook, or by jumping to one that makes its indirect jump. */
    return runs_on(ours) ? follow_to(placer, follow_straight(placer, fit->block), fit->end) : NULL;
}

struct error *count_ways_in(struct placer *placer)
{
    FOR_SIDES(side) {
        const struct graph *graph = placer->graphs[side];
        TRY(ALLOCATE(placer->ways_in[side], graph->blocks.count));
        for (uint32_t block = 0; block < graph->blocks.count; block++) {
            FOR_EDGES(edge, graph, block) {
                uint32_t next = skip_layout(graph, edge->to);
                if (next != NO_ID && edge->kind != EDGE_CALL && !is_layout(graph, block))
                    placer->ways_in[side][next]++;
            }
        }
    }
    return NULL;
}

/* A hook, with all that it leads to, is added; so is a copy of an added block that a fault cut off.
 */
struct error *place_remaining_added_code(struct placer *placer)
{
    const struct graph *graph = placer->graphs[AFTER];
    const struct translated_block *translated_blocks = placer->translation->translated_blocks;
    AUTO_FREE id_array reached = {0};
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        if (!translated_blocks[block].added_count)
            continue;
        if (find_hook(placer, block) != NO_ID)
            TRY(ARRAY_PUSH(reached, find_hook(placer, block)));
        if (translated_blocks[block].kind == TRANSLATED_ADDED)
            TRY(map_put(&placer->additions, graph->signatures.items[block].exact, block));
    }
    for (uint32_t index = 0; index < reached.count; index++) {
        uint32_t block = skip_layout(graph, reached.items[index]);
        if (block == NO_ID || !translated_is_unexplained(&translated_blocks[block]) ||
            placer->has_partner[graph->blocks.items[block].function])
            continue;
        mark_added(placer, block);
        FOR_EDGES(edge, graph, block)
            TRY(ARRAY_PUSH(reached, edge->to));
    }
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        if (translated_is_unexplained(&translated_blocks[block]) &&
            is_known_addition(placer, block))
            mark_added(placer, block);
    return NULL;
}
