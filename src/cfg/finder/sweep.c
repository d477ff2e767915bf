/*
 * Reading all code straight through, on all cores. That proves nothing to be code. It decodes ahead
 * for the descent, and gives evidence against which tables and pointers are checked.
 */
#include "base/parallel.h"
#include "cfg/finder/finder.h"

enum {
    PIECE_SIZE = 1 << 16,
    RUN_UP = 512,
};

/* A piece starts with a region or outside all regions, so no two share one. */
struct piece {
    uint32_t start, end;
    address_array data_starts;
};

struct sweep {
    struct finder *finder;
    ARRAY(struct piece) pieces;
};

static struct error *note_data(const struct finder *finder, const struct instruction *instruction,
                               struct piece *piece)
{
    if (instruction->data_offset && instruction->end == END_FALL)
        return ARRAY_PUSH(piece->data_starts, instruction->data);
    if (finder->code.has_fixed_address && instruction->absolute &&
        binary_segment_at(finder->binary, instruction->absolute))
        return ARRAY_PUSH(piece->data_starts, instruction->absolute);
    return NULL;
}

static struct error *sweep_span(struct finder *finder, struct piece *piece, uint32_t start,
                                uint32_t end, bool *is_clean)
{
    struct code *code = &finder->code;
    uint32_t position = start;
    *is_clean = true;
    while (position < end) {
        struct instruction instruction;
        if (!code_decode(code, position, &instruction)) {
            *is_clean = false;
            position++;
            continue;
        }
        code->shapes[position] = code_shape_of(code, &instruction);
        TRY(note_data(finder, &instruction, piece));
        position += instruction.size;
    }
    *is_clean &= position == end;
    return NULL;
}

/* Outside regions a piece may start inside an instruction. A run-up brings decoding into step. */
static uint32_t first_boundary(const struct finder *finder, const struct piece *piece,
                               uint32_t regions_before)
{
    uint32_t position = code_area(&finder->code, piece->start)->start;
    if (regions_before && finder->regions.items[regions_before - 1].end > position)
        position = finder->regions.items[regions_before - 1].end;
    if (piece->start - position > RUN_UP)
        position = piece->start - RUN_UP;
    struct instruction instruction;
    while (position < piece->start)
        position += code_decode(&finder->code, position, &instruction) ? instruction.size : 1;
    return position;
}

static struct error *sweep_piece(void *context, uint32_t index)
{
    struct sweep *sweep = context;
    struct finder *finder = sweep->finder;
    struct piece *piece = &sweep->pieces.items[index];
    uint32_t next = ARRAY_COUNT_UP_TO(finder->regions, start, piece->start - 1);
    uint32_t position = first_boundary(finder, piece, next);
    bool ignored;
    for (; next < finder->regions.count && finder->regions.items[next].start < piece->end; next++) {
        struct region *region = &finder->regions.items[next];
        TRY(sweep_span(finder, piece, position, region->start, &ignored));
        TRY(sweep_span(finder, piece, region->start, region->end, &region->is_clean));
        position = region->end;
    }
    return sweep_span(finder, piece, position, piece->end, &ignored);
}

static struct error *cut_pieces(struct sweep *sweep)
{
    ARRAY_FOR(area, sweep->finder->code.areas) {
        for (uint32_t start = area->start, end; start < area->end; start = end) {
            end = area->end - start > PIECE_SIZE ? start + PIECE_SIZE : area->end;
            const struct region *region = region_at(sweep->finder, end - 1);
            end = region ? region->end : end;
            TRY(ARRAY_PUSH(sweep->pieces, (struct piece){.start = start, .end = end}));
        }
    }
    return NULL;
}

/* Only jump tables and code care, and they are never in memory that starts as zeros. */
static struct error *gather_data_starts(struct sweep *sweep)
{
    struct finder *finder = sweep->finder;
    TRY(ALLOCATE(finder->data_starts, finder->binary->size / 8 + 1));
    ARRAY_FOR(piece, sweep->pieces) {
        uint64_t offset;
        ARRAY_FOR(address, piece->data_starts)
            if (binary_offset_of(finder->binary, *address, &offset))
                finder->data_starts[offset / 8] |= 1 << offset % 8;
    }
    return NULL;
}

/* Not part of the threads' work, because decoding reads the marks of neighbouring bytes. */
static void mark_swept(struct finder *finder)
{
    ARRAY_FOR(region, finder->regions)
        for (uint32_t position = region->start; region->is_clean && position < region->end;
             position++)
            finder->code.marks[position] |= finder->code.shapes[position] ? MARK_SWEPT : 0;
}

struct error *sweep_code(struct finder *finder)
{
    struct sweep sweep = {.finder = finder};
    struct error *error = cut_pieces(&sweep)
        ?: parallel_for(sweep.pieces.count, sweep_piece, &sweep, finder->observer, "Decoding")
        ?: gather_data_starts(&sweep);
    ARRAY_FOR(piece, sweep.pieces)
        free(piece->data_starts.items);
    free(sweep.pieces.items);
    if (!error)
        mark_swept(finder);
    return error;
}

bool sweep_names(const struct finder *finder, uint64_t address)
{
    uint64_t offset;
    return binary_offset_of(finder->binary, address, &offset) &&
           (finder->data_starts[offset / 8] >> offset % 8 & 1);
}
