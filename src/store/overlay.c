/* Cutting the address space wherever a block of either graph starts or ends. */
#include "store/overlay.h"

#include <string.h>
#include <sys/param.h>

/* A walk through one graph's blocks, by address. */
struct sweep {
    const struct graph *graph;
    uint32_t next;     /* the first block that starts after the current address */
    uint32_t latest;   /* of the blocks before it that are not hidden, the last to start */
    uint32_t furthest; /* and the last to end */
    uint32_t holder;   /* which of those two holds the current address, or NO_ID */
};

static uint64_t end_of(const struct sweep *sweep, uint32_t block)
{
    if (block == NO_ID)
        return 0;
    return sweep->graph->blocks.items[block].address + sweep->graph->blocks.items[block].size;
}

static bool is_hidden(const struct sweep *sweep, uint32_t block)
{
    return sweep->graph->blocks.items[block].flags & BLOCK_HIDDEN_START;
}

/* Moves to `address`, and gives the block that starts there, or NO_ID. */
static uint32_t sweep_to(struct sweep *sweep, uint64_t address)
{
    const struct graph *graph = sweep->graph;
    if (sweep->next == graph->blocks.count || graph->blocks.items[sweep->next].address != address)
        return NO_ID;
    uint32_t block = sweep->next++;
    if (!is_hidden(sweep, block)) {
        sweep->latest = block;
        if (end_of(sweep, block) > end_of(sweep, sweep->furthest))
            sweep->furthest = block;
    }
    return block;
}

/* The block that holds the current address and is not hidden, or NO_ID. */
static uint32_t holder_of(const struct sweep *sweep, uint64_t address)
{
    if (address < end_of(sweep, sweep->latest))
        return sweep->latest;
    return address < end_of(sweep, sweep->furthest) ? sweep->furthest : NO_ID;
}

/* The next address at which something starts or ends; UINT64_MAX if there is none. */
static uint64_t next_boundary(const struct sweep *sweep)
{
    uint64_t boundary = sweep->holder == NO_ID ? UINT64_MAX : end_of(sweep, sweep->holder);
    if (sweep->next < sweep->graph->blocks.count)
        boundary = MIN(boundary, sweep->graph->blocks.items[sweep->next].address);
    return boundary;
}

/* `open` is the piece that is not hidden and has not ended yet, or NO_ID. */
static struct error *visit(struct sweep *sweeps, uint64_t address, uint32_t *open,
                           piece_array *pieces)
{
    struct piece piece = {.address = address};
    uint32_t holders[2];
    bool is_cut = false;
    for (unsigned side = 0; side < 2; side++) {
        piece.blocks[side] = sweep_to(&sweeps[side], address);
        holders[side] = holder_of(&sweeps[side], address);
        is_cut |= holders[side] != sweeps[side].holder;
        sweeps[side].holder = holders[side];
    }
    if (is_cut && *open != NO_ID) {
        pieces->items[*open].size = address - pieces->items[*open].address;
        *open = NO_ID;
    }
    piece.is_hidden = !is_cut || (holders[0] == NO_ID && holders[1] == NO_ID);
    for (unsigned side = 0; side < 2; side++) {
        if (piece.blocks[side] != NO_ID)
            piece.size = MAX(piece.size, end_of(&sweeps[side], piece.blocks[side]) - address);
        else if (!piece.is_hidden)
            piece.blocks[side] = holders[side];
    }
    if (!piece.is_hidden)
        *open = pieces->count;
    return piece.is_hidden && !piece.size ? NULL : ARRAY_PUSH(*pieces, piece);
}

struct error *graphs_overlay(const struct graph *left, const struct graph *right,
                             piece_array *pieces)
{
    struct sweep sweeps[] = {{left, 0, NO_ID, NO_ID, NO_ID}, {right, 0, NO_ID, NO_ID, NO_ID}};
    uint32_t open = NO_ID;
    for (uint64_t address = 0;;) {
        TRY(visit(sweeps, address, &open, pieces));
        if (address == UINT64_MAX)
            return NULL;
        address = MIN(next_boundary(&sweeps[0]), next_boundary(&sweeps[1]));
    }
}

/* Compares the first `used` bytes of each item, which leaves out the padding at its end. */
static bool items_equal(const void *left, const void *right, size_t count, size_t size, size_t used)
{
    if (size == used)
        return !count || memcmp(left, right, count * size) == 0;
    for (size_t at = 0; at < count * size; at += size)
        if (memcmp((const char *)left + at, (const char *)right + at, used) != 0)
            return false;
    return true;
}

#define TABLES_EQUAL(table, last_field)                                                            \
    (left->table.count == right->table.count &&                                                    \
     items_equal(left->table.items, right->table.items, left->table.count,                         \
                 sizeof(*left->table.items),                                                       \
                 offsetof(__typeof__(*left->table.items), last_field) +                            \
                     sizeof(left->table.items->last_field)))

bool graphs_equal(const struct graph *left, const struct graph *right)
{
    return left->analyser_version == right->analyser_version &&
           left->architecture == right->architecture && left->base == right->base &&
           left->end == right->end && left->texts.size == right->texts.size &&
           items_equal(left->texts.bytes, right->texts.bytes, left->texts.size, 1, 1) &&
           TABLES_EQUAL(blocks, condition) && TABLES_EQUAL(edges, kind) &&
           TABLES_EQUAL(functions, flags) && TABLES_EQUAL(unexplained, size) &&
           TABLES_EQUAL(signatures, sketch) && TABLES_EQUAL(references, kind) &&
           TABLES_EQUAL(lines, line) && left->line_table.size == right->line_table.size &&
           items_equal(left->line_table.bytes, right->line_table.bytes, left->line_table.size, 1,
                       1);
}
