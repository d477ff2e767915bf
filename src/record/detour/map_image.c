/*
 * A block's note comes first, so that a run that crashes in it has it. The note of a branch that is
 * taken lies after the next copy that does not run on into another, under the label of its block
 * plus the number of blocks.
 */
#include "record/detour/map_image.h"

#include "arch/map_notes.h"

static const struct layout *layout_of(const struct map_image *image)
{
    return &image->image.moved->layout;
}

static const struct graph *graph_of(const struct map_image *image)
{
    return layout_of(image)->plan->graph;
}

uint64_t map_image_size_limit(const struct map_image *image)
{
    return image_size_limit(image->image.moved) +
           (graph_of(image)->blocks.count * 4ULL + image->comparisons.count) * MAP_NOTE_SIZE_MAX;
}

/* The program goes on at `address` after it. */
static struct error *add_note(struct map_image *image, uint32_t slot, uint64_t address)
{
    const struct layout *layout = layout_of(image);
    enum map_note note =
        !image->has_counts ? MAP_MARK
        : relocator_flags_are_dead(layout->original, layout->size, address - layout->start)
            ? MAP_COUNT
            : MAP_COUNT_KEEPING_FLAGS;
    return relocator_add_map_note(&image->relocator, note, image->map + slot);
}

/* Copies the first `size` bytes, which transfer no control, and takes them off the request. */
static struct error *add_part(struct map_image *image, struct copy_request *request, uint32_t size)
{
    struct copy_request part = *request;
    part.size = size;
    part.precedes_next = true;
    part.keeps_last = false;
    request->bytes += size;
    request->address += size;
    request->available -= size;
    request->size -= size;
    return size ? relocator_add_block(&image->relocator, &part) : NULL;
}

static struct error *add_block(struct map_image *image, uint32_t id)
{
    const struct block_slots *slots = &image->slots[id];
    struct copy_request request = image_request(layout_of(image), id);
    uint64_t start = request.address, end = start + request.size;
    if (slots->block)
        TRY(add_note(image, slots->block, start));
    else if (image->has_marks)
        TRY(relocator_add_map_note(&image->relocator, MAP_MARK, image->marks + slots->mark));
    for (uint32_t site = ARRAY_COUNT_BELOW(image->comparisons, block, id);
         site < image->comparisons.count && image->comparisons.items[site].block == id; site++) {
        uint64_t address = start + image->comparisons.items[site].found.offset;
        TRY(add_part(image, &request, (uint32_t)(address - request.address)));
        TRY(relocator_add_log_call(&image->relocator, image->logger, site));
    }
    bool precedes_next = request.precedes_next;
    if (slots->edges[OUTCOME_TAKEN])
        request.target = graph_of(image)->blocks.count + id;
    request.precedes_next |= slots->edges[OUTCOME_PLAIN] != 0;
    TRY(relocator_add_block(&image->relocator, &request));
    if (!slots->edges[OUTCOME_PLAIN])
        return NULL;
    TRY(add_note(image, slots->edges[OUTCOME_PLAIN], end));
    return precedes_next ? NULL : relocator_add_jump(&image->relocator, request.next, end);
}

static struct error *add_taken_edge(struct map_image *image, uint32_t id)
{
    const struct block *block = &graph_of(image)->blocks.items[id];
    struct copy_request request = image_request(layout_of(image), id);
    uint32_t offset = block->size - block->last_size;
    struct instruction branch = {0};
    instruction_decode(request.bytes + offset, block->last_size, block->address + offset, &branch);
    TRY(add_note(image, image->slots[id].edges[OUTCOME_TAKEN], branch.target));
    return relocator_add_jump(&image->relocator, request.target, branch.target);
}

static struct error *add_trap(struct map_image *image, uint64_t address, uint64_t copy)
{
    const struct layout *layout = layout_of(image);
    struct trap_entry entry = {(uint32_t)(address - layout->start),
                               (uint32_t)(copy - image->image.origin)};
    return role_is_trap(layout_role(layout, address)) ? ARRAY_PUSH(image->traps, entry) : NULL;
}

/* Only where a jump is unresolved is control expected in the middle of a block. */
static struct error *add_block_with_traps(struct map_image *image, uint32_t id, bool is_in_doubt)
{
    uint64_t start = graph_of(image)->blocks.items[id].address;
    AUTO_FREE copy_point_array points = {0};
    image->relocator.points = is_in_doubt ? &points : NULL;
    struct error *error = add_block(image, id);
    image->relocator.points = NULL;
    TRY(error);
    TRY(add_trap(image, start, image->image.origin + image->image.offsets[id]));
    ARRAY_FOR(point, points)
        if (point->is_instruction && graph_block_at(graph_of(image), point->address) == NO_ID)
            TRY(add_trap(image, point->address, point->pointer));
    return NULL;
}

/* Whether the next block's copy may have to follow this one's. */
static bool runs_on(const struct map_image *image, uint32_t id)
{
    enum block_end end = graph_of(image)->blocks.items[id].end;
    return id + 1 < graph_of(image)->blocks.count && end != END_RETURN && end != END_INDIRECT_JUMP;
}

static int compare_traps(const void *left, const void *right)
{
    return COMPARE(((const struct trap_entry *)left)->original,
                   ((const struct trap_entry *)right)->original);
}

struct error *map_image_build(struct map_image *image)
{
    const struct graph *graph = graph_of(image);
    uint32_t count = graph->blocks.count;
    AUTO_FREE bool *is_in_doubt = NULL;
    TRY(ALLOCATE(is_in_doubt, graph->functions.count));
    ARRAY_FOR(block, graph->blocks)
        is_in_doubt[block->function] |= !!(block->flags & BLOCK_UNRESOLVED);
    TRY(ALLOCATE(image->image.offsets, 2ULL * count));
    TRY(ALLOCATE(image->image.patched, layout_of(image)->size));
    image->relocator.origin = image->image.origin;
    for (uint32_t id = 0, waiting = 0; id < count; id++) {
        image->image.offsets[id] = (uint32_t)image->relocator.code.size;
        if (layout_moves(layout_of(image), id))
            TRY(add_block_with_traps(image, id, is_in_doubt[graph->blocks.items[id].function]));
        for (; waiting <= id && !runs_on(image, id); waiting++) {
            image->image.offsets[count + waiting] = (uint32_t)image->relocator.code.size;
            if (image->slots[waiting].edges[OUTCOME_TAKEN])
                TRY(add_taken_edge(image, waiting));
        }
    }
    relocator_link(&image->relocator, image->image.offsets);
    image_patch(&image->image);
    ARRAY_SORT(image->traps, compare_traps);
    return NULL;
}

void map_image_release(struct map_image *image)
{
    free(image->comparisons.items);
    free(image->image.offsets);
    free(image->image.patched);
    relocator_free(&image->relocator);
    free(image->traps.items);
}
