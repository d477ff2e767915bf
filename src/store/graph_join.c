/*
 * Every fact belongs to a block's start, to its end, to each of its bytes or to its exact range,
 * and a piece takes it only from blocks that share that with it. Where two blocks offer a fact, the
 * greater value or the union wins. Neither rule depends on the order of joins.
 */
#include "store/graph_join.h"

#include <string.h>
#include <sys/param.h>

#include "base/distinct.h"
#include "base/name_set.h"

enum {
    END_FLAGS = BLOCK_UNRESOLVED | BLOCK_END_EMULATED | BLOCK_END_IMPORT,
    RANGE_FLAGS = BLOCK_NOPS,
    START_FLAGS = 0xffff & ~(END_FLAGS | RANGE_FLAGS | BLOCK_HIDDEN_START),
};

struct join {
    const struct graph *const *sources;
    const piece_array *pieces;
    struct graph *graph;
    uint32_t *piece_of[2];    /* that each block of a source starts */
    uint32_t *function_of[2]; /* for each function of a source */
    struct name_set files;
    id_array file_texts;
};

static void join_free(struct join *join)
{
    graph_free(join->graph);
    for (unsigned side = 0; side < 2; side++) {
        free(join->piece_of[side]);
        free(join->function_of[side]);
    }
    name_set_free(&join->files);
    free(join->file_texts.items);
}

/* The block of one source that holds the piece, or NULL. */
static const struct block *holder(const struct join *join, const struct piece *piece, unsigned side)
{
    uint32_t block = piece->blocks[side];
    return block == NO_ID ? NULL : &join->sources[side]->blocks.items[block];
}

static struct error *map_blocks(struct join *join, unsigned side)
{
    TRY(ALLOCATE(join->piece_of[side], join->sources[side]->blocks.count));
    ARRAY_FOR(piece, *join->pieces) {
        const struct block *block = holder(join, piece, side);
        if (block && piece_starts_block(piece, block))
            join->piece_of[side][piece->blocks[side]] = piece - join->pieces->items;
    }
    return NULL;
}

struct candidate {
    uint32_t entry, flags;
    const char *name;
    uint32_t *joined; /* where its new id goes */
};

/* Of those with one entry, the one with the best name comes first. */
static int compare_candidates(const void *left_item, const void *right_item)
{
    const struct candidate *left = left_item, *right = right_item;
    return COMPARE(left->entry, right->entry)
               ?: COMPARE(right->flags & FUNCTION_NAMED, left->flags & FUNCTION_NAMED)
               ?: strcmp(left->name, right->name);
}

static struct error *join_functions(struct join *join)
{
    AUTO_FREE ARRAY(struct candidate) candidates = {0};
    for (unsigned side = 0; side < 2; side++) {
        const struct graph *source = join->sources[side];
        TRY(ALLOCATE(join->function_of[side], source->functions.count));
        uint32_t *joined = join->function_of[side];
        ARRAY_FOR(function, source->functions)
            TRY(ARRAY_PUSH(candidates, (struct candidate){
                                           join->piece_of[side][function->entry], function->flags,
                                           graph_text(source, function->name), joined++}));
    }
    ARRAY_SORT(candidates, compare_candidates);
    struct graph *graph = join->graph;
    ARRAY_FOR(candidate, candidates) {
        if (candidate == candidates.items || candidate->entry != candidate[-1].entry) {
            struct function function = {.entry = candidate->entry};
            TRY(graph_add_text(graph, candidate->name, &function.name));
            TRY(ARRAY_PUSH(graph->functions, function));
        }
        *candidate->joined = graph->functions.count - 1;
        graph->functions.items[*candidate->joined].flags |= candidate->flags;
    }
    return NULL;
}

static struct block join_block(const struct join *join, const struct piece *piece)
{
    struct block joined = {
        .address = piece->address,
        .size = piece->size,
        .first_edge = join->graph->edges.count,
        .first_safe = NO_ID,
        .first_emulated = NO_ID,
        .flags = piece->is_hidden ? BLOCK_HIDDEN_START : 0,
    };
    for (unsigned side = 0; side < 2; side++) {
        const struct block *block = holder(join, piece, side);
        if (!block)
            continue;
        joined.function = MAX(joined.function, join->function_of[side][block->function]);
        if (piece_starts_block(piece, block))
            joined.flags |= block->flags & START_FLAGS;
        if (!piece_ends_block(piece, block))
            continue;
        joined.flags |= block->flags & END_FLAGS;
        joined.end = MAX(joined.end, block->end);
        joined.last_size = MAX(joined.last_size, MIN(block->last_size, piece->size));
        joined.condition = MAX(joined.condition, block->condition);
        if (!piece_starts_block(piece, block))
            continue;
        joined.flags |= block->flags & RANGE_FLAGS;
        joined.instruction_count = MAX(joined.instruction_count, block->instruction_count);
        joined.first_safe = MIN(joined.first_safe, block->first_safe);
        joined.first_emulated = MIN(joined.first_emulated, block->first_emulated);
    }
    return joined;
}

static int compare_edges(const void *left_item, const void *right_item)
{
    const struct edge *left = left_item, *right = right_item;
    return COMPARE(left->kind, right->kind) ?: COMPARE(left->to, right->to);
}

/* The piece that starts where this one ends, or NO_ID. Only hidden ones lie between. */
static uint32_t piece_after(const struct join *join, const struct piece *piece)
{
    uint64_t end = piece->address + piece->size;
    for (uint32_t next = piece - join->pieces->items;
         next < join->pieces->count && join->pieces->items[next].address <= end; next++)
        if (join->pieces->items[next].address == end)
            return next;
    return NO_ID;
}

static struct error *join_edges(struct join *join, const struct piece *piece)
{
    struct graph *graph = join->graph;
    uint32_t first = graph->edges.count;
    for (unsigned side = 0; side < 2; side++) {
        const struct block *block = holder(join, piece, side);
        if (block && piece_ends_block(piece, block)) {
            FOR_EDGES(edge, join->sources[side], piece->blocks[side])
                TRY(ARRAY_PUSH(graph->edges,
                               (struct edge){join->piece_of[side][edge->to], edge->kind}));
        } else if (block && !piece->is_hidden && piece_after(join, piece) != NO_ID) {
            TRY(ARRAY_PUSH(graph->edges, (struct edge){piece_after(join, piece), EDGE_FALL}));
        }
    }
    if (graph->edges.count > first)
        graph->edges.count =
            first + sort_distinct(graph->edges.items + first, graph->edges.count - first,
                                  sizeof(struct edge), compare_edges);
    return NULL;
}

/* A piece that was no graph's whole block has a signature of zeros. */
static struct error *join_signature(struct join *join, const struct piece *piece)
{
    struct signature joined = {0};
    for (unsigned side = 0; side < 2; side++) {
        const struct block *block = holder(join, piece, side);
        if (!block || !join->sources[side]->signatures.count || !piece_starts_block(piece, block) ||
            !piece_ends_block(piece, block))
            continue;
        const struct signature *offered =
            &join->sources[side]->signatures.items[piece->blocks[side]];
        if (memcmp(offered, &joined, sizeof(joined)) > 0)
            joined = *offered;
    }
    return ARRAY_PUSH(join->graph->signatures, joined);
}

static struct error *join_line(struct join *join, const struct piece *piece)
{
    struct source_line joined = {0};
    const char *file = "";
    for (unsigned side = 0; side < 2; side++) {
        const struct graph *source = join->sources[side];
        const struct block *block = holder(join, piece, side);
        if (!block || !source->lines.count || !piece_starts_block(piece, block))
            continue;
        struct source_line offered = source->lines.items[piece->blocks[side]];
        if (offered.line && (COMPARE(offered.line, joined.line)
                                 ?: strcmp(graph_text(source, offered.file), file)) > 0) {
            joined.line = offered.line;
            file = graph_text(source, offered.file);
        }
    }
    if (joined.line) {
        uint32_t id;
        TRY(name_set_add(&join->files, file, &id));
        if (id == join->file_texts.count) {
            TRY(graph_add_text(join->graph, file, &joined.file));
            TRY(ARRAY_PUSH(join->file_texts, joined.file));
        }
        joined.file = join->file_texts.items[id];
    }
    return ARRAY_PUSH(join->graph->lines, joined);
}

static int compare_references(const void *left_item, const void *right_item)
{
    const struct reference *left = left_item, *right = right_item;
    return COMPARE(left->block, right->block)
               ?: COMPARE(left->kind, right->kind)
               ?: COMPARE(left->address, right->address)
               ?: COMPARE(left->hash, right->hash);
}

static struct error *join_references(struct join *join)
{
    struct graph *graph = join->graph;
    for (unsigned side = 0; side < 2; side++) {
        ARRAY_FOR(reference, join->sources[side]->references) {
            struct reference moved = *reference;
            moved.block = join->piece_of[side][reference->block];
            TRY(ARRAY_PUSH(graph->references, moved));
        }
    }
    ARRAY_SORT_DISTINCT(graph->references, compare_references);
    return NULL;
}

static struct error *add_unexplained(struct graph *graph, uint64_t start, uint64_t end)
{
    if (start >= end)
        return NULL;
    if (graph->unexplained.count) {
        struct range *last = &graph->unexplained.items[graph->unexplained.count - 1];
        if (last->address + last->size == start) {
            last->size += end - start;
            return NULL;
        }
    }
    return ARRAY_PUSH(graph->unexplained, (struct range){start, end - start});
}

/* What either graph leaves unexplained and neither has as a block. */
static struct error *join_unexplained(struct join *join)
{
    AUTO_FREE ARRAY(struct range) ranges = {0};
    for (unsigned side = 0; side < 2; side++)
        ARRAY_FOR(range, join->sources[side]->unexplained)
            TRY(ARRAY_PUSH(ranges, *range));
    ARRAY_SORT(ranges, compare_addresses);
    uint64_t done = 0;
    uint32_t next = 0;
    ARRAY_FOR(range, ranges) {
        uint64_t end = range->address + range->size;
        done = MAX(done, range->address);
        for (; next < join->pieces->count && join->pieces->items[next].address < end; next++) {
            const struct piece *piece = &join->pieces->items[next];
            TRY(add_unexplained(join->graph, done, piece->address));
            done = MAX(done, piece->address + piece->size);
        }
        TRY(add_unexplained(join->graph, done, end));
        done = MAX(done, end);
    }
    return NULL;
}

/* Line tables go by address, so either fits. The larger was read from more debug files. */
static struct error *join_line_tables(struct join *join)
{
    const struct buffer *left = &join->sources[0]->line_table,
                        *right = &join->sources[1]->line_table;
    int order = COMPARE(left->size, right->size);
    if (!order && left->size)
        order = memcmp(left->bytes, right->bytes, left->size);
    const struct buffer *chosen = order > 0 ? left : right;
    if (chosen->size)
        put_bytes(&join->graph->line_table, chosen->bytes, chosen->size);
    return buffer_check(&join->graph->line_table);
}

struct error *graphs_join(const struct graph *const graphs[2], const piece_array *pieces,
                          struct graph **result)
{
    CLEANUP(join_free) struct join join = {.sources = graphs, .pieces = pieces};
    TRY(ALLOCATE(join.graph, 1));
    join.graph->analyser_version = MIN(graphs[0]->analyser_version, graphs[1]->analyser_version);
    join.graph->architecture = graphs[0]->architecture;
    join.graph->base = MIN(graphs[0]->base, graphs[1]->base);
    join.graph->end = MAX(graphs[0]->end, graphs[1]->end);
    TRY(ARRAY_RESERVE(join.graph->edges, pieces->count));
    TRY(map_blocks(&join, 0));
    TRY(map_blocks(&join, 1));
    TRY(join_functions(&join));
    ARRAY_FOR(piece, *pieces) {
        TRY(ARRAY_PUSH(join.graph->blocks, join_block(&join, piece)));
        TRY(join_edges(&join, piece));
        if (graphs[0]->signatures.count || graphs[1]->signatures.count)
            TRY(join_signature(&join, piece));
        if (graphs[0]->lines.count || graphs[1]->lines.count)
            TRY(join_line(&join, piece));
    }
    TRY(join_line_tables(&join));
    TRY(join_references(&join));
    TRY(join_unexplained(&join));
    *result = TAKE(join.graph);
    return NULL;
}
