/* Turning the marks into blocks and edges, on all cores. */
#include "base/parallel.h"
#include "cfg/finder/finder.h"

enum {
    PIECE_SIZE = 1 << 16,
    STARTS_BLOCK = MARK_INSTRUCTION | MARK_LEADER,
};

/* The blocks that start in one stretch of positions. */
struct piece {
    uint32_t first_block, block_count;
    ARRAY(struct edge) edges;
};

struct builder {
    const struct finder *finder;
    struct graph *graph;
    struct piece *pieces;
    uint32_t piece_count;
    uint32_t *block_ids; /* by position, wherever a block starts */
};

static bool starts_block(const struct code *code, uint32_t position)
{
    return position != NO_ID && (code->marks[position] & STARTS_BLOCK) == STARTS_BLOCK;
}

static uint32_t piece_end(const struct builder *builder, uint32_t piece)
{
    return piece + 1 < builder->piece_count ? (piece + 1) * PIECE_SIZE : builder->finder->code.size;
}

static struct error *count_blocks(void *context, uint32_t piece)
{
    struct builder *builder = context;
    const uint16_t *marks = builder->finder->code.marks;
    uint32_t count = 0;
    for (uint32_t position = piece * PIECE_SIZE, end = piece_end(builder, piece); position < end;
         position++)
        count += (marks[position] & STARTS_BLOCK) == STARTS_BLOCK;
    builder->pieces[piece].block_count = count;
    return NULL;
}

static unsigned start_flags(const struct code *code, uint32_t position)
{
    unsigned marks = code->marks[position];
    return (marks & MARK_OPEN ? BLOCK_OPEN : 0) | (marks & MARK_ENTRY ? BLOCK_ENTRY : 0) |
           (marks & MARK_LANDING_PAD ? BLOCK_LANDING_PAD : 0) |
           (marks & (MARK_INSIDE | MARK_RELOCATED) ? BLOCK_HIDDEN_START : 0);
}

/* Finds the block's extent and its places for probes. */
static struct block measure_block(const struct code *code, uint32_t start)
{
    struct block block = {code_address(code, start), .function = NO_ID, .first_safe = NO_ID,
                          .first_emulated = NO_ID, .flags = start_flags(code, start) | BLOCK_NOPS};
    for (uint32_t position = start;;) {
        uint8_t shape = code->shapes[position];
        unsigned fit = code->marks[position] & MARK_INSIDE ? PROBE_UNSAFE
                                                           : (shape & SHAPE_FIT) >> SHAPE_FIT_SHIFT;
        if (fit != PROBE_UNSAFE && block.first_safe == NO_ID)
            block.first_safe = position - start;
        if (fit == PROBE_EMULATED && block.first_emulated == NO_ID)
            block.first_emulated = position - start;
        if (!(shape & SHAPE_NOP))
            block.flags &= ~BLOCK_NOPS;
        block.instruction_count++;
        uint32_t next = code_next(code, position);
        if (!(code->marks[position] & MARK_FALLS) ||
            (code->marks[next] & STARTS_BLOCK) != MARK_INSTRUCTION) {
            block.size = next - start;
            block.last_size = shape & SHAPE_SIZE;
            block.flags |= fit == PROBE_EMULATED ? BLOCK_END_EMULATED : 0;
            return block;
        }
        position = next;
    }
}

static struct error *measure_blocks(void *context, uint32_t piece)
{
    struct builder *builder = context;
    const struct code *code = &builder->finder->code;
    uint32_t id = builder->pieces[piece].first_block;
    for (uint32_t position = piece * PIECE_SIZE, end = piece_end(builder, piece); position < end;
         position++) {
        if (starts_block(code, position)) {
            builder->block_ids[position] = id;
            builder->graph->blocks.items[id++] = measure_block(code, position);
        }
    }
    return NULL;
}

static struct error *add_edge(const struct builder *builder, struct piece *piece, uint32_t target,
                              enum edge_kind kind)
{
    if (!starts_block(&builder->finder->code, target))
        return NULL;
    return ARRAY_PUSH(piece->edges, (struct edge){builder->block_ids[target], kind});
}

static struct error *add_table_edges(const struct builder *builder, struct piece *piece,
                                     uint32_t position, struct block *block)
{
    const struct finder *finder = builder->finder;
    const struct indirect_jump *jump = tables_jump_at(finder, position);
    if (!jump)
        return NULL;
    const struct region *region = region_at(finder, position);
    bool is_in_doubt = jump->state == JUMP_ESTIMATED || jump->state == JUMP_POINTER;
    if (jump->state == JUMP_UNRESOLVED || (is_in_doubt && region && region->has_strays))
        block->flags |= BLOCK_UNRESOLVED;
    ARRAY_FOR(target, jump->targets)
        TRY(add_edge(builder, piece, *target, EDGE_TABLE));
    return NULL;
}

static struct error *connect_block(const struct builder *builder, struct piece *piece,
                                   struct block *block)
{
    const struct code *code = &builder->finder->code;
    uint32_t next = code_position(code, block->address) + block->size,
             last = next - block->last_size;
    struct instruction instruction = {.end = END_FALL};
    if (code->shapes[last] & SHAPE_NOTABLE)
        code_decode(code, last, &instruction);
    enum block_end end = instruction.end;
    block->end = end == END_FALL && !starts_block(code, next) ? END_STOP : end;
    block->condition = instruction.condition;
    block->first_edge = piece->edges.count;
    if (end == END_JUMP || end == END_BRANCH || end == END_CALL)
        TRY(add_edge(builder, piece, code_position(code, instruction.target),
                     end == END_CALL ? EDGE_CALL : EDGE_JUMP));
    if (code->marks[last] & MARK_FALLS)
        TRY(add_edge(builder, piece, next, block_end_resumes(end) ? EDGE_RESUME : EDGE_FALL));
    if (end == END_CALL || end == END_INDIRECT_CALL)
        return add_edge(builder, piece, calls_landing_pad(builder->finder, last), EDGE_UNWIND);
    if (end != END_INDIRECT_JUMP)
        return NULL;
    const struct relocation *slot = calls_stub_slot(builder->finder, last);
    if (slot && slot->name && !slot->target)
        block->flags |= BLOCK_END_IMPORT;
    return add_table_edges(builder, piece, last, block);
}

static struct error *connect_blocks(void *context, uint32_t index)
{
    struct builder *builder = context;
    struct piece *piece = &builder->pieces[index];
    for (uint32_t block = 0; block < piece->block_count; block++)
        TRY(connect_block(builder, piece,
                          &builder->graph->blocks.items[piece->first_block + block]));
    return NULL;
}

static struct error *gather_edges(struct builder *builder)
{
    struct graph *graph = builder->graph;
    uint64_t total = 0;
    for (uint32_t index = 0; index < builder->piece_count; index++)
        total += builder->pieces[index].edges.count;
    TRY(ARRAY_RESERVE(graph->edges, total));
    for (const struct piece *piece = builder->pieces;
         piece < builder->pieces + builder->piece_count; piece++) {
        for (uint32_t block = 0; block < piece->block_count; block++)
            graph->blocks.items[piece->first_block + block].first_edge += graph->edges.count;
        ARRAY_FOR(edge, piece->edges)
            graph->edges.items[graph->edges.count++] = *edge;
    }
    return NULL;
}

/* Also where the call is thought not to return: counts must not depend on that being right. */
static void open_after_calls(const struct builder *builder)
{
    const struct code *code = &builder->finder->code;
    ARRAY_FOR(block, builder->graph->blocks) {
        uint32_t next = block_end_resumes(block->end)
                            ? code_position(code, block->address + block->size)
                            : NO_ID;
        if (starts_block(code, next))
            builder->graph->blocks.items[builder->block_ids[next]].flags |= BLOCK_OPEN;
    }
}

static struct error *build(struct builder *builder)
{
    struct graph *graph = builder->graph;
    TRY(parallel_for(builder->piece_count, count_blocks, builder, NULL, NULL));
    uint32_t total = 0;
    for (uint32_t index = 0; index < builder->piece_count; index++) {
        builder->pieces[index].first_block = total;
        total += builder->pieces[index].block_count;
    }
    TRY(ARRAY_RESERVE(graph->blocks, total));
    array_advise_large(graph->blocks.items, total * sizeof(struct block));
    graph->blocks.count = total;
    TRY(parallel_for(builder->piece_count, measure_blocks, builder, NULL, NULL));
    TRY(parallel_for(builder->piece_count, connect_blocks, builder, builder->finder->observer,
                     "Connecting blocks"));
    open_after_calls(builder);
    return gather_edges(builder);
}

static int compare_jumps(const void *left, const void *right)
{
    return COMPARE(((const struct indirect_jump *)left)->position,
                   ((const struct indirect_jump *)right)->position);
}

struct error *blocks_build(struct finder *finder, struct graph *graph)
{
    ARRAY_SORT(finder->jumps, compare_jumps);
    ARRAY_FREE(finder->code.links);
    AUTO_FREE uint32_t *block_ids = TAKE(finder->code.first_links);
    struct builder builder = {finder, graph, NULL, finder->code.size / PIECE_SIZE + 1, block_ids};
    TRY(ALLOCATE(builder.pieces, builder.piece_count));
    struct error *error = build(&builder);
    for (uint32_t index = 0; index < builder.piece_count; index++)
        free(builder.pieces[index].edges.items);
    free(builder.pieces);
    return error;
}

void blocks_forbid_probes(struct block *block, enum block_flag reason)
{
    block->flags = (uint16_t)((block->flags & ~BLOCK_END_EMULATED) | reason);
    block->first_safe = block->first_emulated = NO_ID;
}
