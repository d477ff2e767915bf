/* Keeps an address space's placements in step with its mappings. */
#include "record/ptrace/space.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "process/mappings.h"
#include "record/ptrace/breakpoints.h"
#include "record/ptrace/loader.h"

void space_drop(struct space *space)
{
    if (!space || --space->users)
        return;
    free(space->placements.items);
    free(space->annexes.items);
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
    }
    space->users = 1;
    /* The memory may have been copied before the parent's was cleared. */
    space->is_cleared = false;
    if (parent) {
        ARRAY_FOR(placement, parent->placements)
            TRY(ARRAY_PUSH(space->placements, *placement));
        ARRAY_FOR(annex, parent->annexes)
            TRY(ARRAY_PUSH(space->annexes, *annex));
    }
    *result = TAKE(space);
    return NULL;
}

struct placement *space_placement_at(const struct space *space, uint64_t pointer)
{
    ARRAY_FOR(placement, space->placements)
        if (pointer >= placement->start && pointer < placement->end)
            return placement;
    return NULL;
}

static bool overlaps(const struct placement *placement, uint64_t start, uint64_t end)
{
    return placement->start < end && start < placement->end;
}

bool space_doom(struct space *space, uint64_t start, uint64_t size)
{
    bool is_affected = false;
    ARRAY_FOR(placement, space->placements)
        if (overlaps(placement, start, start + size))
            is_affected = placement->is_doomed = true;
    return is_affected;
}

static bool is_code(const struct mapping *mapping)
{
    return mapping->is_executable && mapping->inode;
}

/* Rules most files out without a system call. */
static bool may_be_wanted(struct modules *modules, const struct mapping *mapping)
{
    ARRAY_FOR(module, modules->list)
        if ((*module)->status.st_ino == mapping->inode ||
            strcmp(path_file_name((*module)->path), path_file_name(mapping->path)) == 0)
            return true;
    return modules_want_name(modules, mapping->path);
}

/* Sets `module` to NULL if the file is not wanted, or cannot be traced, which is a gap. */
static struct error *identify(struct tracer *tracer, pid_t tid, const struct mapping *mapping,
                              struct probed_module **module)
{
    struct modules *modules = &tracer->session->modules;
    char source[MAPPING_SOURCE_SIZE];
    mapping_source(tid, mapping, source);
    struct probed_module *namesake = modules_find_path(modules, mapping->path);
    bool is_named = modules_want_name(modules, mapping->path) || namesake;
    struct stat status;
    bool exists = stat(source, &status) == 0;

    /* Without privilege only its path leads to the file, and that may name another by now. */
    if (namesake && namesake->status.st_ino == mapping->inode &&
        (!exists || status.st_ino != mapping->inode))
        *module = namesake;
    else
        *module = exists ? modules_find_file(modules, &status) : NULL;
    if (*module || !is_named)
        return NULL;

    struct error *failure = modules_add(modules, source, mapping->path, module);
    if (!failure)
        return NULL;
    *module = NULL;
    struct error *error = recording_add_gap(tracer->session->recording, "%s was not traced: %s",
                                            mapping->path, failure->message);
    error_free(failure);
    return error;
}

/* The part of `segment` that `mapping` holds. It is empty if `start` is not below `end`. */
static struct placement intersect(const struct mapping *mapping, const struct segment *segment)
{
    uint64_t start = mapping->start + segment->offset - mapping->offset;
    uint64_t end = start + segment->file_size;
    return (struct placement){
        .start = start > mapping->start ? start : mapping->start,
        .end = end < mapping->end ? end : mapping->end,
        .bias = start - segment->address,
        .inode = mapping->inode,
    };
}

static void remove_doomed(struct space *space)
{
    uint32_t kept = 0;
    ARRAY_FOR(placement, space->placements)
        if (!placement->is_doomed)
            space->placements.items[kept++] = *placement;
    space->placements.count = kept;
}

static struct error *place(struct tracer *tracer, struct thread *thread,
                           const struct mapping *mapping, struct probed_module *module)
{
    struct space *space = thread_space(thread);
    if (mapping->is_shared)
        return recording_add_gap(tracer->session->recording,
                                 "%s was mapped as shared memory, which takes no breakpoints",
                                 module->path);
    ARRAY_FOR(segment, module->binary->segments) {
        struct placement placement = intersect(mapping, segment);
        if (!segment->is_executable || placement.start >= placement.end)
            continue;
        placement.module = module;
        space_doom(space, placement.start, placement.end - placement.start);
        remove_doomed(space);
        TRY(ARRAY_PUSH(space->placements, placement));
        TRY(breakpoints_plant(tracer, thread,
                              &space->placements.items[space->placements.count - 1]));
    }
    return NULL;
}

static bool is_placed(const struct space *space, const struct mapping *mapping)
{
    ARRAY_FOR(placement, space->placements)
        if (placement->inode == mapping->inode && overlaps(placement, mapping->start, mapping->end))
            return true;
    return false;
}

/* Code need not stay executable: the loader makes it writable to apply text relocations. */
static bool is_mapped(const struct placement *placement, const struct mappings *mappings)
{
    ARRAY_FOR(mapping, mappings->list)
        if (placement->inode == mapping->inode && overlaps(placement, mapping->start, mapping->end))
            return true;
    return false;
}

static struct error *list_modules(const struct space *space, id_array *ids)
{
    ARRAY_FOR(placement, space->placements)
        TRY(ARRAY_PUSH(*ids, placement->module->id));
    return NULL;
}

static bool lists(const uint32_t *ids, uint32_t count, uint32_t id)
{
    for (uint32_t index = 0; index < count; index++)
        if (ids[index] == id)
            return true;
    return false;
}

/* Reports each module of `these` that `those` lacks. */
static struct error *mark_difference(struct tracer *tracer, const struct thread *thread,
                                     enum event_kind kind, const id_array *these,
                                     const id_array *those)
{
    for (uint32_t index = 0; index < these->count; index++) {
        uint32_t id = these->items[index];
        if (!lists(those->items, those->count, id) && !lists(these->items, index, id))
            TRY(collector_mark(&tracer->session->collector, thread->id, kind, id));
    }
    return NULL;
}

static struct error *follow_mappings(struct tracer *tracer, struct thread *thread,
                                     const struct mappings *mappings)
{
    struct space *space = thread_space(thread);
    ARRAY_FOR(placement, space->placements)
        placement->is_doomed |= !is_mapped(placement, mappings);
    remove_doomed(space);
    ARRAY_FOR(mapping, mappings->list) {
        if (!is_code(mapping) || is_placed(space, mapping) ||
            !may_be_wanted(&tracer->session->modules, mapping))
            continue;
        struct probed_module *module;
        TRY(identify(tracer, thread->tid, mapping, &module));
        if (module)
            TRY(place(tracer, thread, mapping, module));
    }
    return NULL;
}

struct error *space_scan(struct tracer *tracer, struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (space->is_closed || tracer->is_joining || tracer->is_leaving)
        return NULL;
    CLEANUP(mappings_free) struct mappings mappings = {0};
    struct error *error = mappings_read(thread->tid, &mappings);
    if (error && error->number == EACCES) {
        error_free(error);
        return space_give_up(tracer, thread, "only root may inspect it");
    }
    TRY(error);

    AUTO_FREE id_array before = {0}, after = {0};
    TRY(list_modules(space, &before));
    TRY(follow_mappings(tracer, thread, &mappings));
    TRY(list_modules(space, &after));
    if (!space->is_known)
        TRY(loader_prepare(tracer, thread, &mappings));
    space->is_known = true;
    space->is_stale = false;
    TRY(mark_difference(tracer, thread, EVENT_MODULE_UNLOAD, &before, &after));
    return mark_difference(tracer, thread, EVENT_MODULE_LOAD, &after, &before);
}

struct error *space_audit(struct tracer *tracer, struct thread *thread)
{
    struct space *space = thread_space(thread);
    CLEANUP(mappings_free) struct mappings mappings = {0};
    if (!space->is_known || space->is_stale || space->is_closed ||
        !loader_has_work(&tracer->session->modules) ||
        error_discard(mappings_read(thread->tid, &mappings)))
        return NULL;
    ARRAY_FOR(mapping, mappings.list) {
        struct probed_module *module = NULL;
        if (is_code(mapping) && !is_placed(space, mapping) &&
            may_be_wanted(&tracer->session->modules, mapping))
            TRY(identify(tracer, thread->tid, mapping, &module));
        if (module)
            TRY(recording_add_gap(tracer->session->recording,
                                  "%s was mapped without the dynamic loader, and ran untraced",
                                  module->path));
    }
    return NULL;
}

struct error *space_give_up(struct tracer *tracer, struct thread *thread, const char *reason)
{
    struct space *space = thread_space(thread);
    bool matters = space->placements.count || loader_has_work(&tracer->session->modules);
    space->is_closed = true;
    TRY(breakpoints_clear(tracer, thread));
    if (!matters)
        return NULL;
    TRY(collector_mark(&tracer->session->collector, thread->id, EVENT_GAP, NO_ID));
    return recording_add_gap(tracer->session->recording, "process %d was not followed: %s",
                             thread->process->pid, reason);
}
