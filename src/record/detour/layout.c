/* Finds room for the jumps into the copies, and covers as few likely targets as it can. */
#include "record/detour/layout.h"

#include <string.h>
#include <sys/param.h>

#include "arch/relocator.h"
#include "binary/binary.h"

enum {
    SPAN_MAX = 1 << 29,
    PADDING_MAX = 64,
    READ_SIZE_MAX = 16,
    THREADED_JUMPS_MIN = 8,
    /* The notes of this many blocks fit into the segment of a ring that is kept free. */
    CHECKPOINT_DISTANCE = 1024,
    FREE = 1 << ROLE_TRAP | 1 << ROLE_PADDING,
    FREE_AT_A_PINCH = FREE | 1 << ROLE_LEADER,
};

static const struct block *block_of(const struct layout *layout, uint32_t id)
{
    return &layout->plan->graph->blocks.items[id];
}

static size_t offset_of(const struct layout *layout, uint32_t id)
{
    return block_of(layout, id)->address - layout->start;
}

static bool is_open(const struct layout *layout, uint32_t id)
{
    return layout->plan->traits[id] & TRAIT_OPEN;
}

static struct error *read_code(struct layout *layout, const struct binary *binary)
{
    const struct graph *graph = layout->plan->graph;
    uint64_t end = layout->start = graph->blocks.count ? graph->blocks.items[0].address : 0;
    ARRAY_FOR(block, graph->blocks)
        end = MAX(end, block->address + block->size);
    if (end - layout->start > SPAN_MAX)
        return error_new(ERROR_UNSUPPORTED, "its code spans more than %d MiB", SPAN_MAX >> 20);
    layout->size = end - layout->start;
    TRY(ALLOCATE(layout->original, layout->size));
    ARRAY_FOR(segment, binary->segments) {
        uint64_t first = MAX(segment->address, layout->start);
        uint64_t last = MIN(segment->address + segment->file_size, end);
        if (first < last)
            memcpy(layout->original + (first - layout->start),
                   binary->bytes + segment->offset + (first - segment->address), last - first);
    }
    TRY(ALLOCATE(layout->roles, layout->size));
    return ALLOCATE(layout->flags, graph->blocks.count);
}

/* What follows a call is left alone, since the call may come back after all. */
static void find_padding(struct layout *layout, uint32_t id)
{
    const struct block *block = block_of(layout, id);
    size_t start = offset_of(layout, id) + block->size, end = offset_of(layout, id + 1);
    if (start >= end || end - start > PADDING_MAX || layout->roles[start] != ROLE_ORIGINAL ||
        (block->end != END_RETURN && block->end != END_JUMP && block->end != END_INDIRECT_JUMP))
        return;
    struct instruction instruction;
    for (size_t at = start; at < end; at += instruction.size)
        if (!instruction_decode(layout->original + at, end - at, 0, &instruction) ||
            !(instruction.is_nop || layout->original[at] == BREAKPOINT_BYTE))
            return;
    memset(layout->roles + start, ROLE_PADDING, end - start);
}

/* Blocks may overlap, so each step is done for all before the next. */
static void free_moved_bytes(struct layout *layout)
{
    uint32_t count = layout->plan->graph->blocks.count;
    for (uint32_t id = 0; id < count; id++)
        memset(layout->roles + offset_of(layout, id), ROLE_TRAP, block_of(layout, id)->size);
    for (uint32_t id = 0; id + 1 < count; id++)
        if (layout_moves(layout, id))
            find_padding(layout, id);
    for (uint32_t id = 0; id < count; id++)
        if (!layout_moves(layout, id))
            memset(layout->roles + offset_of(layout, id), ROLE_ORIGINAL,
                   block_of(layout, id)->size);
    for (uint32_t id = 0; id < count; id++) {
        uint8_t *role = &layout->roles[offset_of(layout, id)];
        if (*role != ROLE_ORIGINAL)
            *role = is_open(layout, id) ? ROLE_TRAP_ENTRY : ROLE_LEADER;
    }
}

static bool has_roles(const struct layout *layout, size_t at, size_t size, unsigned roles)
{
    if (at + size > layout->size)
        return false;
    for (const uint8_t *role = layout->roles + at; size; size--, role++)
        if (!(roles >> *role & 1))
            return false;
    return true;
}

/* In a program with fixed addresses, a reference may also be a constant that looks like one. */
static bool is_relative(const struct layout *layout, const struct reference *reference)
{
    size_t end = offset_of(layout, reference->block) + block_of(layout, reference->block)->size;
    struct instruction instruction;
    for (size_t at = offset_of(layout, reference->block);
         at < end &&
         instruction_decode(layout->original + at, end - at, layout->start + at, &instruction);
         at += instruction.size)
        if (instruction.data_offset && instruction.data == reference->address)
            return true;
    return false;
}

/* V8 loads a constant from the instruction that had it first, rather than repeat it. */
static void spare_what_is_read(struct layout *layout)
{
    ARRAY_FOR(reference, layout->plan->graph->references) {
        size_t start = reference->address - layout->start;
        if (start >= layout->size || !has_roles(layout, start, 1, FREE | 1 << ROLE_READ) ||
            reference->kind != REFERENCE_OPERAND || !is_relative(layout, reference))
            continue;
        /* The start of a function may be read in order to copy it, and a short jump would stray. */
        size_t end = start + READ_SIZE_MAX;
        uint32_t id = graph_block_containing(layout->plan->graph, reference->address);
        if (id != NO_ID && block_of(layout, id)->flags & BLOCK_ENTRY &&
            start - offset_of(layout, id) < READ_SIZE_MAX)
            start = offset_of(layout, id) + 1;
        for (size_t at = start; at < end && has_roles(layout, at, 1, FREE | 1 << ROLE_READ); at++)
            layout->roles[at] = layout->roles[at] == ROLE_PADDING ? ROLE_ORIGINAL : ROLE_READ;
    }
}

static void keep_last(struct layout *layout, uint32_t id, bool is_in_doubt)
{
    const struct block *block = block_of(layout, id);
    size_t before = block->size - block->last_size, at = offset_of(layout, id) + before;
    bool returns_here = block->end == END_CALL || block->end == END_INDIRECT_CALL ||
                        (block->end == END_SYSTEM && layout->original[at] != BREAKPOINT_BYTE);
    if (!returns_here || (is_open(layout, id) && before < SHORT_JUMP_SIZE) ||
        !has_roles(layout, at, 1, before || is_in_doubt ? FREE : FREE_AT_A_PINCH) ||
        !has_roles(layout, at + 1, block->last_size - 1U, FREE))
        return;
    layout->flags[id] |= MOVE_KEEPS_LAST;
    memset(layout->roles + at, ROLE_ORIGINAL, block->last_size);
    layout->roles[at] = ROLE_KEPT;
}

static void mark_boundaries(struct layout *layout, uint32_t id)
{
    size_t end = offset_of(layout, id) + block_of(layout, id)->size;
    struct instruction instruction;
    for (size_t at = offset_of(layout, id);
         at < end && instruction_decode(layout->original + at, end - at, 0, &instruction);
         at += instruction.size)
        if (has_roles(layout, at, 1, FREE_AT_A_PINCH))
            layout->roles[at] = ROLE_BOUNDARY;
}

/* Go and coroutine libraries make up a return address past a nop, so that it unwinds rightly. */
static void mark_end_of_nop(struct layout *layout, uint32_t id)
{
    size_t at = offset_of(layout, id);
    struct instruction first;
    if (block_of(layout, id)->flags & BLOCK_ENTRY &&
        instruction_decode(layout->original + at, layout->size - at, 0, &first) && first.is_nop &&
        first.size == 1 && at + 1 < layout->size &&
        layout->original[at + 1] != layout->original[at] &&
        has_roles(layout, at + first.size, 1, FREE_AT_A_PINCH))
        layout->roles[at + first.size] = ROLE_BOUNDARY;
}

/* `unresolved` has the number of such jumps in each function. */
static void reserve_bytes(struct layout *layout, const uint32_t *unresolved)
{
    const struct graph *graph = layout->plan->graph;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        if (!layout_moves(layout, id))
            continue;
        mark_end_of_nop(layout, id);
        keep_last(layout, id, unresolved[block_of(layout, id)->function]);
        if (unresolved[block_of(layout, id)->function])
            mark_boundaries(layout, id);
    }
}

static void take(struct layout *layout, size_t at, size_t size, enum byte_role role)
{
    memset(layout->roles + at, ROLE_COVERED, size);
    layout->roles[at] = role;
}

static bool add_jump(struct layout *layout, uint32_t id, unsigned roles)
{
    size_t at = offset_of(layout, id);
    if (!has_roles(layout, at + 1, JUMP_SIZE - 1, roles))
        return false;
    take(layout, at, JUMP_SIZE, ROLE_ENTRY);
    layout->entries.items[layout->entries.count++] = (struct entry){id, 0};
    return true;
}

static bool add_short_jump(struct layout *layout, uint32_t id, unsigned roles)
{
    size_t at = offset_of(layout, id), end = at + SHORT_JUMP_SIZE;
    if (!has_roles(layout, at + 1, SHORT_JUMP_SIZE - 1, roles))
        return false;
    for (size_t distance = 0; distance + JUMP_SIZE + SHORT_JUMP_SIZE <= SHORT_JUMP_REACH;
         distance++) {
        size_t island = end + distance;
        if (!has_roles(layout, island, JUMP_SIZE, FREE)) {
            island = at - JUMP_SIZE - distance;
            if (island > at || !has_roles(layout, island, JUMP_SIZE, FREE))
                continue;
        }
        take(layout, at, SHORT_JUMP_SIZE, ROLE_ENTRY);
        take(layout, island, JUMP_SIZE, ROLE_ISLAND);
        layout->entries.items[layout->entries.count++] = (struct entry){id, (int16_t)(island - at)};
        return true;
    }
    return false;
}

/* The block's call is then done by its copy. */
static bool add_jump_over_call(struct layout *layout, uint32_t id)
{
    const struct block *block = block_of(layout, id);
    size_t before = block->size - block->last_size, at = offset_of(layout, id) + before;
    if (!(layout->flags[id] & MOVE_KEEPS_LAST) || block->size < JUMP_SIZE ||
        !has_roles(layout, at - before + 1, before - 1, FREE))
        return false;
    layout->flags[id] &= (uint8_t)~MOVE_KEEPS_LAST;
    memset(layout->roles + at, ROLE_TRAP, block->last_size);
    return add_jump(layout, id, FREE);
}

/*
 * In an interpreter each handler ends in a jump to the start of another. A breakpoint there would
 * cost a stop for each operation. A lone jump is more likely to lead among a few short cases.
 */
static bool add_jump_to_handler(struct layout *layout, uint32_t id, const uint32_t *unresolved)
{
    return unresolved[block_of(layout, id)->function] >= THREADED_JUMPS_MIN &&
           block_of(layout, id)->size >= JUMP_SIZE &&
           add_jump(layout, id, FREE | 1 << ROLE_BOUNDARY);
}

/* Hooking libraries copy the starts of functions, and only a long jump can be mended then. */
static bool add_cramped_entry(struct layout *layout, uint32_t id, const uint32_t *unresolved)
{
    return (block_of(layout, id)->flags & BLOCK_ENTRY && add_jump(layout, id, FREE_AT_A_PINCH)) ||
           add_short_jump(layout, id, FREE) || add_jump_over_call(layout, id) ||
           add_jump(layout, id, FREE_AT_A_PINCH) || add_short_jump(layout, id, FREE_AT_A_PINCH) ||
           add_jump_to_handler(layout, id, unresolved);
}

static struct error *add_entries(struct layout *layout, const uint32_t *unresolved)
{
    uint32_t count = layout->plan->graph->blocks.count;
    AUTO_FREE id_array cramped = {0};
    TRY(ARRAY_RESERVE(layout->entries, count));
    for (uint32_t id = 0; id < count; id++)
        if (layout->roles[offset_of(layout, id)] == ROLE_TRAP_ENTRY && !add_jump(layout, id, FREE))
            TRY(ARRAY_PUSH(cramped, id));
    ARRAY_FOR(id, cramped)
        add_cramped_entry(layout, *id, unresolved);
    return NULL;
}

/* Every circle has an edge that goes backwards, or one that leads to an open block. */
static struct error *choose_checkpoints(struct layout *layout)
{
    const struct graph *graph = layout->plan->graph;
    AUTO_FREE uint16_t *distances = NULL;
    TRY(ALLOCATE(distances, graph->blocks.count));
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        if (is_open(layout, id) || distances[id] >= CHECKPOINT_DISTANCE) {
            layout->flags[id] |= MOVE_IS_CHECKPOINT;
            distances[id] = 0;
        }
        FOR_EDGES(edge, graph, id) {
            if (edge->to <= id)
                layout->flags[edge->to] |= MOVE_IS_CHECKPOINT;
            else
                distances[edge->to] = (uint16_t)MAX(distances[edge->to], distances[id] + 1);
        }
    }
    return NULL;
}

struct error *layout_make(struct layout *layout, const struct plan *plan,
                          const struct binary *binary)
{
    *layout = (struct layout){.plan = plan};
    TRY(read_code(layout, binary));
    free_moved_bytes(layout);
    spare_what_is_read(layout);
    AUTO_FREE uint32_t *unresolved = NULL;
    TRY(ALLOCATE(unresolved, plan->graph->functions.count));
    ARRAY_FOR(block, plan->graph->blocks)
        unresolved[block->function] += !!(block->flags & BLOCK_UNRESOLVED);
    reserve_bytes(layout, unresolved);
    TRY(add_entries(layout, unresolved));
    return plan->mode == MODE_TRACE ? choose_checkpoints(layout) : NULL;
}

void layout_release(struct layout *layout)
{
    free(layout->original);
    free(layout->roles);
    free(layout->flags);
    free(layout->entries.items);
    *layout = (struct layout){0};
}
