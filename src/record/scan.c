/* The order of the steps that keep an address space's placements in step with its mappings. */
#include "record/scan.h"

#include <errno.h>
#include <string.h>

#include "record/arming.h"
#include "record/engines.h"
#include "record/guests.h"
#include "record/scan_steps.h"
#include "record/system_calls.h"

static void release_scan(struct scan *scan)
{
    mappings_free(&scan->mappings);
    free(scan->modules_before.items);
    free(scan->overlaid.items);
}

static bool lists(const id_array *ids, uint32_t id)
{
    ARRAY_FOR(listed, *ids)
        if (*listed == id)
            return true;
    return false;
}

static struct error *list_modules(const struct space *space, id_array *ids)
{
    for (uint32_t index = space->placements.count; index-- > 0;) {
        const struct placement *placement = &space->placements.items[index];
        if (placement->engine && !lists(ids, placement->module->id))
            TRY(ARRAY_PUSH(*ids, placement->module->id));
    }
    return NULL;
}

static struct error *mark_changes(struct scan *scan)
{
    struct collector *collector = &scan->supervisor->session->collector;
    if (!collector->writer)
        return NULL;
    AUTO_FREE id_array after = {0};
    TRY(list_modules(scan->space, &after));
    ARRAY_FOR(id, scan->modules_before)
        if (!lists(&after, *id))
            TRY(collector_mark(collector, scan->thread->id, EVENT_MODULE_UNLOAD, *id));
    ARRAY_FOR(id, after)
        if (!lists(&scan->modules_before, *id))
            TRY(collector_mark(collector, scan->thread->id, EVENT_MODULE_LOAD, *id));
    return NULL;
}

static struct error *read_space(struct scan *scan, pid_t tid, bool is_new)
{
    TRY(mappings_read(tid, &scan->mappings));
    return is_new ? auxiliary_read(tid, &scan->auxiliary) : NULL;
}

struct error *scan_space(struct supervisor *supervisor, struct thread *thread, int descriptor)
{
    struct space *space = thread_space(thread);
    if (supervisor->is_leaving && !(space->is_stale && space->has_breakpoints))
        return NULL;
    CLEANUP(release_scan)
    struct scan scan = {.supervisor = supervisor, .thread = thread, .space = space};
    struct error *error = read_space(&scan, thread->tid ?: getpid(), !space->is_known);
    if (error && error->number == EACCES) {
        error_free(error);
        space->is_known = true;
        return arming_give_up(supervisor, thread, "only root may inspect an undumpable process");
    }
    TRY(error);
    ARRAY_FOR(mapping, scan.mappings.list)
        if (strcmp(mapping->path, "[vdso]") == 0)
            space->vdso = mapping->start;

    if (!space->is_known) {
        const struct mapping *program = mappings_find(&scan.mappings, scan.auxiliary.entry);
        space->program_inode = program ? program->inode : 0;
        space->is_static = !scan.auxiliary.loader_base;
        space->detours.is_preferred = engines_first(supervisor)->engine == &detour_engine;
    }
    if (supervisor->session->collector.writer)
        TRY(list_modules(space, &scan.modules_before));
    TRY(scan_follow_old_code(&scan));
    ARRAY_FOR(mapping, scan.mappings.list)
        if (scan_is_new_code(&scan, mapping))
            TRY(scan_place(&scan, mapping, descriptor));
    if (supervisor->is_leaving)
        return NULL;
    TRY(scan_follow_overlays(&scan));
    scan_arm_suspects(&scan);
    if (!space->is_known)
        system_calls_watch_start(supervisor, thread);
    space->is_known = true;
    space->is_stale = false;
    return mark_changes(&scan);
}

struct error *scan_ahead(struct supervisor *supervisor, pid_t pid)
{
    CLEANUP(release_scan) struct scan scan = {.supervisor = supervisor};
    TRY(read_space(&scan, pid, true));
    ARRAY_FOR(mapping, scan.mappings.list) {
        const struct code_file *file;
        if (mapping->is_executable && mapping->inode)
            TRY(scan_identify(&scan, pid, mapping, -1, &file));
    }
    return NULL;
}

static bool may_have_modules(const struct supervisor *supervisor, const struct space *space)
{
    bool matters = supervisor->session->selection.wants_libraries;
    ARRAY_FOR(placement, space->placements)
        matters |= placement->engine != NULL;
    return matters;
}

struct error *scan_at_end(struct supervisor *supervisor, struct thread *thread, bool was_killed)
{
    struct space *space = thread_space(thread);
    CLEANUP(release_scan)
    struct scan scan = {
        .supervisor = supervisor, .thread = thread, .space = space, .is_last = true};
    bool has_modules = may_have_modules(supervisor, space);
    if (!space->is_known || space->is_closed || supervisor->is_leaving ||
        (space->is_plain && !has_modules) || error_discard(read_space(&scan, thread->tid, false)))
        return NULL;
    TRY(scan_follow_old_code(&scan));
    TRY(scan_follow_overlays(&scan));
    TRY(scan_find_patches(&scan));
    if (space->is_stale)
        return NULL;
    /* A process that is killed may have been just about to report a library. */
    if (has_modules && !was_killed)
        TRY(scan_find_unseen_modules(&scan));
    return space->is_plain ? NULL : guests_find(supervisor, space, &scan.mappings, was_killed);
}
