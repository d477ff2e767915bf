/* Copies and searches the placements of an address space. */
#include "record/space.h"

#include <string.h>

void space_drop(struct space *space)
{
    if (!space || --space->users)
        return;
    close_descriptor(&space->memory);
    free(space->placements.items);
    free(space->annexes.items);
    free(space->detours.images.items);
    free(space->detours.arenas.items);
    free(space);
}
DEFINE_AUTO(space, space_drop)

struct error *space_new(const struct space *parent, struct space **result)
{
    AUTO(space) space = NULL;
    TRY(ALLOCATE(space, 1));
    if (parent) {
        *space = *parent;
        memset(&space->placements, 0, sizeof(space->placements));
        memset(&space->annexes, 0, sizeof(space->annexes));
        memset(&space->detours.images, 0, sizeof(space->detours.images));
        memset(&space->detours.arenas, 0, sizeof(space->detours.arenas));
    }
    space->users = 1;
    space->memory = -1;
    /* While we leave, the memory may have been copied before the parent's was cleared. */
    space->is_cleared &= space->is_closed;
    if (parent) {
        ARRAY_FOR(placement, parent->placements) {
            TRY(ARRAY_PUSH(space->placements, *placement));
            space->has_private_copies |= placement->engine && placement->engine->owner;
        }
        ARRAY_FOR(annex, parent->annexes)
            TRY(ARRAY_PUSH(space->annexes, *annex));
        ARRAY_FOR(image, parent->detours.images)
            TRY(ARRAY_PUSH(space->detours.images, *image));
        ARRAY_FOR(arena, parent->detours.arenas)
            TRY(ARRAY_PUSH(space->detours.arenas, *arena));
    }
    *result = TAKE(space);
    return NULL;
}

struct placement *space_placement_at(const struct space *space, uint64_t pointer)
{
    ARRAY_FOR(placement, space->placements)
        if (placement_overlaps(placement, pointer, pointer + 1))
            return placement;
    return NULL;
}

bool space_suspect(struct space *space, uint64_t start, uint64_t size)
{
    bool is_affected = false;
    ARRAY_FOR(placement, space->placements)
        if (placement_overlaps(placement, start, start + size))
            is_affected = placement->is_suspect = true;
    return is_affected;
}

struct error *space_add_placement(struct space *space, struct placement placement)
{
    __auto_type placements = &space->placements;
    TRY(ARRAY_RESERVE(*placements, 1));
    memmove(placements->items + 1, placements->items, placements->count++ * sizeof(placement));
    placements->items[0] = placement;
    return NULL;
}

struct error *space_add_copy(struct supervisor *supervisor, struct space *space,
                             struct placement copy)
{
    copy.engine = &ptrace_engine;
    copy.image = NULL;
    copy.module->was_probed = true;
    copy.is_moved = space->has_breakpoints = true;
    copy.retired = 0;
    TRY(session_name_engine(supervisor->session, ptrace_engine.name));
    return space_add_placement(space, copy);
}
