/* Finds room for a module's copies in a process, and builds an image for it if none fits. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "record/detour/state.h"

enum {
    /*
     * This far from their module, copies are seldom where the target's own memory would go. A jump
     * to them that the program copies elsewhere then leads nowhere, and so is noticed.
     */
    DISTANCE = JUMP_REACH / 64 * 63,
    STEP = 2 << 20,
    ATTEMPTS = 3, /* another thread may take the room that we found */
};

static bool is_vacant(const struct mappings *mappings, uint64_t start, uint64_t size)
{
    uint32_t before = ARRAY_COUNT_BELOW(mappings->list, start, start + size);
    return !before || mappings->list.items[before - 1].end <= start;
}

/* Gives an address in the module's numbering. */
static struct error *find_room(pid_t tid, const struct moved_module *moved, uint64_t bias,
                               uint64_t *origin)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(tid, &mappings));
    const struct graph *graph = moved->layout.plan->graph;
    uint64_t size = roundup(image_size_limit(moved), STEP), span = graph->end - graph->base;
    bool goes_below = graph->base + bias > DISTANCE + STEP;
    for (uint64_t reach = roundup(DISTANCE, STEP); reach > span + size; reach -= STEP) {
        *origin =
            goes_below ? graph->base + roundup(span, STEP) - reach : graph->base + reach - size;
        if (is_vacant(&mappings, *origin + bias, size))
            return NULL;
    }
    return error_new(ERROR_UNSUPPORTED, "there is no room near it for copies of its code");
}

static struct error *add_image(struct detours *detours, struct moved_module *moved, uint64_t origin)
{
    AUTO_FREE struct buffer code = {0};
    AUTO(image) image = NULL;
    struct error *error = image_build(moved, origin, &code, &image);
    if (error && error->code == ERROR_UNSUPPORTED && !moved->images.count)
        moved->refusal = strdup(error->message);
    TRY(error);
    TRY(detours_extend_file(detours, code.size, &image->file_offset));
    lseek(detours->file, (off_t)image->file_offset, SEEK_SET);
    TRY(file_write_all(detours->file, code.bytes, code.size, "copies of its code"));
    TRY(ARRAY_RESERVE(moved->images, 1));
    moved->images.items[moved->images.count++] = TAKE(image);
    return NULL;
}

static bool is_in_use(const struct space *space, const struct mapped_image *mapped)
{
    ARRAY_FOR(placement, space->placements)
        if (placement->module == mapped->image->moved->module && placement->bias == mapped->bias)
            return true;
    return false;
}

/* Copies outlast a library that is unloaded, until their room may be needed. */
static struct error *unmap_unless_used(struct lender *lender, bool keeps_used)
{
    struct space *space = thread_space(lender->thread);
    __auto_type images = &space->detours.images;
    for (uint32_t index = images->count; index-- > 0;) {
        struct mapped_image mapped = images->items[index];
        if (keeps_used && is_in_use(space, &mapped))
            continue;
        images->items[index] = images->items[--images->count];
        TRY(lender_unmap(lender, mapped.image->origin + mapped.bias, mapped.image->size));
    }
    return NULL;
}

struct error *copies_unmap_all(struct lender *lender)
{
    return unmap_unless_used(lender, false);
}

struct error *copies_map(struct lender *lender, struct moved_module *moved,
                         const struct placement *placement, const struct image **image)
{
    __auto_type images = &thread_space(lender->thread)->detours.images;
    ARRAY_FOR(mapped, *images) {
        *image = mapped->image;
        if (mapped->image->moved == moved && mapped->bias == placement->bias)
            return NULL;
    }
    if (moved->refusal)
        return error_new(ERROR_UNSUPPORTED, "%s", moved->refusal);
    TRY(unmap_unless_used(lender, true));
    int64_t result = -EEXIST;
    for (uint32_t index = 0, end = moved->images.count + ATTEMPTS; index < end; index++) {
        uint64_t origin = 0;
        if (index == moved->images.count)
            TRY(find_room(lender->thread->tid, moved, placement->bias, &origin)
                    ?: add_image(lender->supervisor->detours, moved, origin));
        *image = moved->images.items[index];
        TRY(lender_map(lender, true, (*image)->origin + placement->bias, (*image)->size,
                       (*image)->file_offset, &result));
        if (result != -EEXIST && result != -ENOMEM)
            break;
    }
    TRY(remote_check(result, "map copies of its code"));
    return ARRAY_PUSH(*images, (struct mapped_image){*image, placement->bias});
}
