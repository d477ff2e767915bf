/* Keeps no table of instructions: to look into a copy, it writes that one block again. */
#include "record/detour/image.h"

#include <string.h>

#include "record/detour/pair_sites.h"

enum {
    /* A block that starts inside an instruction hides at most this many that hold an address. */
    OVERLAP_MAX = 4,
};

static uint32_t moved_or_none(const struct layout *layout, uint32_t block)
{
    return layout_moves(layout, block) ? block : NO_ID;
}

/* Only there can a longjmp or an exception come back, and the depth tells how far it unwound. */
static bool may_follow_unwinding(const struct graph *graph, uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    return block->flags & BLOCK_LANDING_PAD ||
           (id && (block[-1].end == END_CALL || block[-1].end == END_INDIRECT_CALL));
}

static void choose_note(const struct moved_module *moved, uint32_t id, struct copy_request *request)
{
    const struct plan *plan = moved->layout.plan;
    const struct site *site = plan_site_of(plan, id);
    request->note_offset = (uint32_t)(site->address - request->address);
    request->note = moved->counters[plan->site_of[id]].block;
    request->fall_counter = moved->counters[plan->site_of[id]].fall;
    if (plan->mode == MODE_HIT) {
        request->kind = NOTE_MARK;
    } else if (plan->mode == MODE_COUNT) {
        request->kind = site->is_derived ? NOTE_NONE : NOTE_COUNT;
    } else {
        request->kind = NOTE_APPEND;
        request->appends_stack = may_follow_unwinding(plan->graph, id);
        request->note = (moved->first_number + id) | (request->appends_stack ? RING_HAS_STACK : 0);
    }
}

static uint32_t direct_target(const struct layout *layout, uint32_t id)
{
    const struct graph *graph = layout->plan->graph;
    enum edge_kind kind = graph->blocks.items[id].end == END_CALL ? EDGE_CALL : EDGE_JUMP;
    return moved_or_none(layout, graph_successor(graph, id, kind));
}

struct copy_request image_request(const struct layout *layout, uint32_t id)
{
    const struct graph *graph = layout->plan->graph;
    const struct block *block = &graph->blocks.items[id];
    uint64_t end = block->address + block->size;
    uint32_t next = id + 1 == graph->blocks.count || block[1].address > end ? NO_ID
                    : block[1].address == end                               ? id + 1
                                              : graph_block_at(graph, end);
    struct copy_request request = {
        .bytes = layout->original + (block->address - layout->start),
        .available = layout->size - (block->address - layout->start),
        .address = block->address,
        .size = block->size,
        .target = direct_target(layout, id),
        .next = moved_or_none(layout, next),
        .keeps_last = layout->flags[id] & MOVE_KEEPS_LAST,
        .is_checkpoint = layout->flags[id] & MOVE_IS_CHECKPOINT,
    };
    request.precedes_next = request.next == id + 1;
    return request;
}

static struct error *copy_block(const struct moved_module *moved, uint32_t id,
                                struct relocator *relocator)
{
    struct copy_request request = image_request(&moved->layout, id);
    request.pair = pair_site_of(moved, id);
    choose_note(moved, id, &request);
    return relocator_add_block(relocator, &request);
}

uint64_t image_size_limit(const struct moved_module *moved)
{
    uint64_t size = COPY_GROWTH_MAX + (uint64_t)moved->pairing.sites.count * PAIR_NOTE_SIZE_MAX;
    ARRAY_FOR(block, moved->layout.plan->graph->blocks)
        size += block->size + COPY_GROWTH_MAX;
    return size;
}

static uint64_t copy_of(const struct image *image, uint32_t block)
{
    return image->origin + image->offsets[block];
}

void image_patch(struct image *image)
{
    const struct layout *layout = &image->moved->layout;
    const struct graph *graph = layout->plan->graph;
    uint8_t *restrict patched = image->patched;
    const uint8_t *roles = layout->roles, *original = layout->original;
    for (size_t at = 0, size = layout->size; at < size; at++)
        patched[at] = role_is_trap(roles[at]) ? BREAKPOINT_BYTE : original[at];
    ARRAY_FOR(entry, layout->entries) {
        uint64_t address = graph->blocks.items[entry->block].address;
        uint64_t jump = address + (uint64_t)entry->island;
        if (entry->island)
            relocator_put_jump(patched + (address - layout->start), address, jump, SHORT_JUMP_SIZE);
        relocator_put_jump(patched + (jump - layout->start), jump, copy_of(image, entry->block),
                           JUMP_SIZE);
    }
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (!(layout->flags[id] & MOVE_KEEPS_LAST) || block->end != END_CALL)
            continue;
        uint64_t call = block->address + block->size - block->last_size;
        uint32_t callee = direct_target(layout, id);
        if (callee != NO_ID)
            relocator_aim_call(patched + (call - layout->start), call, copy_of(image, callee),
                               block->last_size);
    }
}

struct error *image_build(const struct moved_module *moved, uint64_t origin, struct buffer *code,
                          struct image **result)
{
    uint32_t count = moved->layout.plan->graph->blocks.count;
    AUTO(image) image = NULL;
    TRY(ALLOCATE(image, 1));
    *image = (struct image){.moved = moved, .origin = origin, .gatekeeper = origin};
    TRY(ALLOCATE(image->offsets, count + 1));
    TRY(ALLOCATE(image->patched, moved->layout.size));
    CLEANUP(relocator_free) struct relocator relocator = {.origin = origin};
    if (!buffer_reserve(&relocator.code, image_size_limit(moved)))
        return error_no_memory();
    TRY(relocator_add_gatekeeper(&relocator));
    for (uint32_t id = 0; id < count; id++) {
        image->offsets[id] = (uint32_t)relocator.code.size;
        if (layout_moves(&moved->layout, id))
            TRY(copy_block(moved, id, &relocator));
    }
    image->size = image->offsets[count] = (uint32_t)relocator.code.size;
    relocator_link(&relocator, image->offsets);
    image_patch(image);
    *code = relocator.code;
    relocator.code = (struct buffer){0};
    *result = TAKE(image);
    return NULL;
}

void image_free(struct image *image)
{
    free(image->offsets);
    free(image->patched);
    free(image);
}

uint32_t image_block_at(const struct image *image, uint64_t pointer)
{
    uint64_t offset = pointer - image->origin;
    if (offset >= image->size)
        return NO_ID;
    struct {
        const struct {
            uint32_t value;
        } * items;
        uint32_t count;
    } offsets = {(const void *)image->offsets, image->moved->layout.plan->graph->blocks.count};
    return ARRAY_COUNT_UP_TO(offsets, value, offset) - 1;
}

static void list_points(const struct image *image, uint32_t block, copy_point_array *points)
{
    CLEANUP(relocator_free)
    struct relocator relocator = {copy_of(image, block), image->gatekeeper, .points = points};
    if (layout_moves(&image->moved->layout, block))
        error_discard(copy_block(image->moved, block, &relocator));
}

bool image_point_at(const struct image *image, uint64_t pointer, struct copy_point *result)
{
    AUTO_FREE copy_point_array points = {0};
    uint32_t block = image_block_at(image, pointer);
    if (block != NO_ID)
        list_points(image, block, &points);
    ARRAY_FOR(point, points) {
        *result = *point;
        if (point->pointer == pointer)
            return true;
    }
    return false;
}

uint64_t image_entry(const struct image *image, uint64_t address)
{
    const struct layout *layout = &image->moved->layout;
    uint32_t block = graph_block_at(layout->plan->graph, address);
    return layout_moves(layout, block) ? copy_of(image, block) : address;
}

uint64_t image_instruction(const struct image *image, uint64_t address)
{
    const struct graph *graph = image->moved->layout.plan->graph;
    uint32_t after = ARRAY_COUNT_UP_TO(graph->blocks, address, address);
    for (uint32_t back = 1; back <= after && back <= OVERLAP_MAX; back++) {
        const struct block *block = &graph->blocks.items[after - back];
        AUTO_FREE copy_point_array points = {0};
        if (address - block->address < block->size)
            list_points(image, after - back, &points);
        ARRAY_FOR(point, points)
            if (point->is_instruction && point->address == address)
                return point->pointer;
    }
    return 0;
}
