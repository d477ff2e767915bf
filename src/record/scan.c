/* Keeps an address space's placements in step with its mappings. */
#include "record/scan.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "process/auxiliary.h"
#include "record/arming.h"
#include "record/copied_code.h"
#include "record/detour/detours.h"
#include "record/engines.h"
#include "record/guests.h"
#include "record/sites.h"
#include "record/space.h"
#include "record/system_calls.h"

struct scan {
    struct supervisor *supervisor;
    struct thread *thread;
    struct space *space;
    struct mappings mappings;
    struct auxiliary auxiliary; /* only for a space that is new to us */
    bool is_last;
    id_array modules_before;
    ARRAY(struct placement) overlaid; /* as they were */
};

static void release_scan(struct scan *scan)
{
    mappings_free(&scan->mappings);
    free(scan->modules_before.items);
    free(scan->overlaid.items);
}

static struct probed_module *copied_module(const struct scan *scan, const struct mapping *mapping)
{
    FOR_OPEN_ENGINES(engine, scan->supervisor)
        if (engine->owner)
            return engine->owner(scan->supervisor, mapping);
    return NULL;
}

/* Code need not stay executable: the loader makes it writable to apply text relocations. */
static bool is_mapping_of(const struct scan *scan, const struct placement *placement,
                          const struct mapping *mapping)
{
    if (!placement_overlaps(placement, mapping->start, mapping->end))
        return false;
    if (placement->is_moved || mapping->start - mapping->offset != placement->file_base)
        return placement->is_moved;
    return placement->engine && placement->engine->owner
               ? copied_module(scan, mapping) == placement->module
               : mapping->inode == placement->inode;
}

static bool is_placed(const struct scan *scan, const struct mapping *mapping)
{
    ARRAY_FOR(placement, scan->space->placements)
        if (is_mapping_of(scan, placement, mapping))
            return true;
    return false;
}

static bool is_new_code(const struct scan *scan, const struct mapping *mapping)
{
    return mapping->is_executable && mapping->inode && !is_placed(scan, mapping) &&
           !copied_module(scan, mapping) && !detours_own_code(scan->space, mapping->start);
}

/* A program that moves its code may map the memory first, and then copy the code into it. */
static bool is_being_filled(const struct scan *scan, const struct mapping *mapping)
{
    return !scan->is_last && mapping->protection & PROT_WRITE && !mapping->inode;
}

/* Drops the placements that are gone, and notes those that other code has taken the place of. */
static struct error *follow_old_code(struct scan *scan)
{
    uint32_t kept = 0;
    ARRAY_FOR(placement, scan->space->placements) {
        bool is_mapped = false, is_covered = false, has_data = false;
        ARRAY_FOR(mapping, scan->mappings.list) {
            bool is_its = is_mapping_of(scan, placement, mapping);
            is_mapped |= is_its || (placement->engine && is_being_filled(scan, mapping) &&
                                    mapping->is_executable &&
                                    placement_overlaps(placement, mapping->start, mapping->end));
            has_data |= mapping->inode == placement->inode;
            is_covered |= !is_its && mapping->is_executable &&
                          placement_overlaps(placement, mapping->start, mapping->end);
        }
        if (placement->engine && is_covered && (is_mapped || has_data))
            TRY(ARRAY_PUSH(scan->overlaid, *placement));
        if (is_mapped)
            scan->space->placements.items[kept++] = *placement;
    }
    scan->space->placements.count = kept;
    return NULL;
}

static struct error *follow_move(const struct scan *scan, const struct placement *old,
                                 const struct mapping *mapping)
{
    struct placement moved = *old;
    moved.start = MAX(old->start, mapping->start);
    moved.end = MIN(old->end, mapping->end);
    moved.is_moved = true;
    if (old->engine == &detour_engine && detours_are_intact(scan->thread, &moved))
        return space_add_placement(scan->space, moved);
    if (old->engine != &detour_engine &&
        copied_code_is_faithful(scan->thread, old, moved.start, moved.end))
        return space_add_copy(scan->supervisor, scan->space, moved);
    if (is_being_filled(scan, mapping))
        return NULL;
    scan->space->detours.obstacle = "the program mapped other code over a module";
    scan->space->needs_breakpoints = true;
    return arming_note_miss(scan->supervisor, old->module,
                            "the program mapped other code over it, so the probed code is not "
                            "what ran");
}

static struct error *follow_overlays(const struct scan *scan)
{
    /* We have mapped the originals back ourselves, and there is a gap already. */
    if (scan->space->is_closed)
        return NULL;
    ARRAY_FOR(old, scan->overlaid) {
        ARRAY_FOR(mapping, scan->mappings.list) {
            if (!mapping->is_executable || !placement_overlaps(old, mapping->start, mapping->end) ||
                is_mapping_of(scan, old, mapping))
                continue;
            /* The same code, mapped anew and armed in time, is as good as the old. */
            const struct placement *new =
                space_placement_at(scan->space, MAX(mapping->start, old->start));
            if (!new || !(new->is_new || new->is_moved) || new->module != old->module ||
                !new->engine)
                TRY(follow_move(scan, old, mapping));
        }
    }
    return NULL;
}

static bool has_preloads(pid_t tid)
{
    static const char setting[] = "LD_PRELOAD=";
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/environ", tid);
    AUTO_FREE struct buffer environment = {0};
    return error_discard(file_read(path, &environment)) ||
           memmem(environment.bytes, environment.size, setting, strlen(setting));
}

static struct error *identify(struct scan *scan, pid_t tid, const struct mapping *mapping,
                              int descriptor, const struct code_file **result)
{
    const struct auxiliary *auxiliary = &scan->auxiliary;
    const struct mapping *program = mappings_find(&scan->mappings, auxiliary->entry);
    const struct mapping *start =
        auxiliary->loader_base ? mappings_find(&scan->mappings, auxiliary->loader_base) : program;
    struct code_mapping code = {
        .tid = tid,
        .mapping = mapping,
        .descriptor = descriptor,
        .is_program = program && program->inode == mapping->inode,
        .is_start = start && start->inode == mapping->inode,
    };
    code.may_be_guest = scan->space && !scan->is_last && guests_may_arrive(scan->thread) &&
                        mapping->inode != scan->space->program_inode;
    struct session *session = scan->supervisor->session;
    struct code_file *file;
    TRY(code_files_identify(&scan->supervisor->files, session, &code, &file));
    *result = file;
    if (code.is_program && scan->space && engines_note_start(scan->supervisor, &file->starts))
        scan->space->detours.is_preferred = true;
    if (code.is_start && scan->space) {
        scan->space->loader_start = mapping->start;
        scan->space->loader_end = mapping->end;
    }
    if (code.may_be_guest && file->is_program)
        TRY(guests_give_way(scan->supervisor, scan->thread));
    if (code.is_program && scan->space)
        scan->space->is_plain = file->is_plain_program && !has_preloads(tid);
    if (code.is_program && !file->module)
        TRY(selection_note_program(&session->selection, mapping->path));
    return file->failure ? recording_add_gap(session->recording, "%s was not traced: %s",
                                             mapping->path, file->failure)
                         : NULL;
}

/* Narrows the placement to the module's code in it. It is then empty if there is none. */
static void fit_to_module(struct placement *placement, const struct mapping *mapping)
{
    const struct binary *binary = placement->module->binary;
    uint64_t start = UINT64_MAX, end = 0;
    bool has_code = mapping_bias(mapping, binary, &placement->bias);
    ARRAY_FOR(segment, binary->segments) {
        uint64_t at = segment->address + placement->bias;
        if (has_code && segment->is_executable && at - segment->offset == placement->file_base &&
            placement_overlaps(placement, at, at + segment->file_size) && start == UINT64_MAX) {
            start = at;
            end = at + segment->file_size;
        }
    }
    placement->start = MAX(placement->start, start);
    placement->end = MIN(placement->end, end);
}

static struct placement place_at(const struct mapping *mapping, const struct code_file *file)
{
    struct placement placement = {
        .file = file,
        .module = file->module,
        .start = mapping->start,
        .end = mapping->end,
        .file_base = mapping->start - mapping->offset,
        .inode = mapping->inode,
        .protection = mapping->protection,
        .is_new = true,
    };
    if (placement.module)
        fit_to_module(&placement, mapping);
    return placement;
}

static struct error *place(struct scan *scan, const struct mapping *mapping, int descriptor)
{
    const struct code_file *file;
    TRY(identify(scan, scan->thread->tid ?: getpid(), mapping, descriptor, &file));
    struct placement placement = place_at(mapping, file);
    if (mapping->is_shared)
        return placement.module ? arming_note_miss(scan->supervisor, placement.module,
                                                   "it was mapped as shared memory")
                                : NULL;
    if (placement.start >= placement.end)
        return NULL;
    TRY(space_add_placement(scan->space, placement));
    return arming_arm(scan->supervisor, scan->thread, scan->space->placements.items);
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

/* Pages that were discarded, or mapped again from the same file, have lost their breakpoints. */
static void arm_suspects(const struct scan *scan)
{
    ARRAY_FOR(placement, scan->space->placements) {
        /* If that fails, part of the code is unmapped, and so cannot run. */
        if (placement->is_suspect && placement->engine && placement->engine->has_breakpoints &&
            !scan->overlaid.count && !scan->space->is_closed)
            error_discard(sites_write(thread_memory(scan->thread), placement, true));
        if (placement->is_suspect && placement->engine == &detour_engine && !scan->overlaid.count &&
            !detours_are_intact(scan->thread, placement))
            scan->space->detours.obstacle = "the program discarded pages of its code";
        placement->is_suspect = placement->is_new = false;
    }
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
    TRY(follow_old_code(&scan));
    ARRAY_FOR(mapping, scan.mappings.list)
        if (is_new_code(&scan, mapping))
            TRY(place(&scan, mapping, descriptor));
    if (supervisor->is_leaving)
        return NULL;
    TRY(follow_overlays(&scan));
    arm_suspects(&scan);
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
            TRY(identify(&scan, pid, mapping, -1, &file));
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

/* Making a part writable splits the mapping for good, as a program does that patches its code. */
static struct error *find_patches(const struct scan *scan)
{
    ARRAY_FOR(placement, scan->space->placements) {
        unsigned parts = 0;
        ARRAY_FOR(mapping, scan->mappings.list)
            if (placement->engine && !placement->is_moved &&
                is_mapping_of(scan, placement, mapping))
                parts += 1 + !!(mapping->protection & PROT_WRITE);
        if (parts > 1 && placement_has_probes(placement))
            sites_find_patched(thread_memory(scan->thread), placement);
        else if ((parts > 1 || (parts && placement->module->may_patch_itself)) &&
                 !placement_has_probes(placement) && !detours_are_intact(scan->thread, placement))
            TRY(arming_note_miss(scan->supervisor, placement->module,
                                 "the program changed its code, and its copies did not follow"));
    }
    return NULL;
}

static struct error *find_unseen_modules(struct scan *scan)
{
    ARRAY_FOR(mapping, scan->mappings.list) {
        const struct code_file *file;
        if (!is_new_code(scan, mapping))
            continue;
        TRY(identify(scan, scan->thread->tid, mapping, -1, &file));
        /* Rights that a program gives to its code may reach the data after it. */
        struct placement code = place_at(mapping, file);
        if (file->module && code.start < code.end && !file->module->was_missed)
            TRY(arming_note_miss(scan->supervisor, file->module,
                                 "it was mapped without the dynamic loader"));
    }
    return NULL;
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
    TRY(follow_old_code(&scan));
    TRY(follow_overlays(&scan));
    TRY(find_patches(&scan));
    if (space->is_stale)
        return NULL;
    /* A process that is killed may have been just about to report a library. */
    if (has_modules && !was_killed)
        TRY(find_unseen_modules(&scan));
    return space->is_plain ? NULL : guests_find(supervisor, space, &scan.mappings, was_killed);
}
