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
    if (instruction->has_data && instruction->end == END_FALL)
        return ARRAY_PUSH(piece->data_starts, instruction->data);
    if (finder->code.has_fixed_address && instruction->absolute &&
        binary_segment_at(finder->binary, instruction->absolute))
        return ARRAY_PUSH(piece->data_starts, instruction->absolute);
    return NULL;
}

static struct error *pair_addresses(struct code *code, uint32_t start, uint32_t end)
{
    if (!code->paired || start >= end)
        return NULL;
    start += -code_address(code, start) % code->unit;
    return start < end ? code->architecture->pair_addresses(code_bytes(code, start), end - start,
                                                            code_address(code, start),
                                                            code->paired + start / code->unit)
                       : NULL;
}

/*
 * A literal pool follows the code that loads from it, within the same function. Since it cannot
 * throw aligned instructions out of step, the function is as sound as one without.
 */
static void mark_literal(struct code *code, uint32_t position,
                         const struct instruction *instruction, uint32_t end)
{
    struct effect effect;
    uint64_t distance = instruction->data - instruction->address;
    if (distance && distance < end - position && code_effect(code, position, &effect) &&
        effect.operation != OPERATION_ADDRESS && effect.source.size <= end - position - distance)
        for (unsigned index = 0; index < effect.source.size; index++)
            code->marks[position + distance + index] |= MARK_LITERAL;
}

static struct error *sweep_span(struct finder *finder, struct piece *piece, uint32_t start,
                                uint32_t end, bool *is_clean)
{
    struct code *code = &finder->code;
    uint32_t position = start;
    bool has_literals = code->unit > 1 && (code->marks[start] & MARK_REGION) && start < end;
    *is_clean = true;
    TRY(pair_addresses(code, start, end));
    while (position < end) {
        struct instruction instruction;
        if (has_literals && (code->marks[position] & MARK_LITERAL) == MARK_LITERAL) {
            position++;
            continue;
        }
        if (!code_decode(code, position, &instruction)) {
            *is_clean = false;
            position++;
            continue;
        }
        code->shapes[position] = code_shape_of(code, &instruction);
        TRY(note_data(finder, &instruction, piece));
        if (has_literals && instruction.has_data && !instruction.is_far && *is_clean)
            mark_literal(code, position, &instruction, end);
        position += instruction.size;
    }
    *is_clean &= position == end;
    return NULL;
}

/* Outside regions a piece may start inside an instruction. A run-up brings decoding into step. */
static uint32_t first_boundary(const struct finder *finder, const struct piece *piece,
                               uint32_t regions_before)
{
    if (finder->code.unit > 1)
        return piece->start;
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

/* A cut after a jump or a return parts no pair of instructions that make an address. */
static uint32_t end_of_flow(const struct code *code, uint32_t position, uint32_t limit)
{
    struct instruction instruction;
    for (uint32_t end = position + RUN_UP;
         position < end && position < limit && code_decode(code, position, &instruction);) {
        position += instruction.size;
        if (instruction.end == END_JUMP || instruction.end == END_INDIRECT_JUMP ||
            instruction.end == END_RETURN)
            break;
    }
    return position;
}

static struct error *cut_pieces(struct sweep *sweep)
{
    ARRAY_FOR(area, sweep->finder->code.areas) {
        for (uint32_t start = area->start, end; start < area->end; start = end) {
            end = area->end - start > PIECE_SIZE ? start + PIECE_SIZE : area->end;
            if (sweep->finder->code.paired)
                end = end_of_flow(&sweep->finder->code, end, area->end);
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
        ?: parallel_for(sweep.pieces.count, sweep_piece, &sweep, finder->observer, "Analysing")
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
