/* Finds what became of the placements: whether they were unmapped, moved, overlaid or patched. */
#include <sys/mman.h>
#include <sys/param.h>

#include "record/arming.h"
#include "record/copied_code.h"
#include "record/detour/detours.h"
#include "record/scan_steps.h"
#include "record/sites.h"
#include "record/space.h"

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

bool scan_is_new_code(const struct scan *scan, const struct mapping *mapping)
{
    return mapping->is_executable && mapping->inode && !is_placed(scan, mapping) &&
           !copied_module(scan, mapping) && !detours_own_code(scan->space, mapping->start);
}

/* A program that moves its code may map the memory first, and then copy the code into it. */
static bool is_being_filled(const struct scan *scan, const struct mapping *mapping)
{
    return !scan->is_last && mapping->protection & PROT_WRITE && !mapping->inode;
}

struct error *scan_follow_old_code(struct scan *scan)
{
    uint32_t kept = 0;
    ARRAY_FOR(placement, scan->space->placements) {
        bool is_mapped = false, is_covered = false, has_data = false;
        ARRAY_FOR(mapping, scan->mappings.list)
            has_data |= mapping->inode == placement->inode;
        ARRAY_FOR(mapping, scan->mappings.list) {
            if (!placement_overlaps(placement, mapping->start, mapping->end))
                continue;
            bool is_its = is_mapping_of(scan, placement, mapping);
            /* Where a whole library was unloaded, plain memory is just that. */
            bool awaits_code = placement->engine && is_being_filled(scan, mapping) &&
                               (mapping->is_executable || has_data);
            placement->may_hold_data |= awaits_code;
            is_mapped |= is_its || awaits_code;
            is_covered |= !is_its && (mapping->is_executable || awaits_code);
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

struct error *scan_follow_overlays(const struct scan *scan)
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

/* Pages that were discarded, or mapped again from the same file, have lost their breakpoints. */
void scan_arm_suspects(const struct scan *scan)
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

/* Making a part writable splits the mapping for good, as a program does that patches its code. */
struct error *scan_find_patches(const struct scan *scan)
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
