/* Finds the file behind a mapping that has no placement, and gives it one. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "record/arming.h"
#include "record/engines.h"
#include "record/guests.h"
#include "record/scan_steps.h"
#include "record/space.h"

static bool has_preloads(pid_t tid)
{
    static const char setting[] = "LD_PRELOAD=";
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/environ", tid);
    AUTO_FREE struct buffer environment = {0};
    return error_discard(file_read(path, &environment)) ||
           memmem(environment.bytes, environment.size, setting, strlen(setting));
}

struct error *scan_identify(struct scan *scan, pid_t tid, const struct mapping *mapping,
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

struct error *scan_place(struct scan *scan, const struct mapping *mapping, int descriptor)
{
    const struct code_file *file;
    TRY(scan_identify(scan, scan->thread->tid ?: getpid(), mapping, descriptor, &file));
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

struct error *scan_find_unseen_modules(struct scan *scan)
{
    ARRAY_FOR(mapping, scan->mappings.list) {
        const struct code_file *file;
        if (!scan_is_new_code(scan, mapping))
            continue;
        TRY(scan_identify(scan, scan->thread->tid, mapping, -1, &file));
        /* Rights that a program gives to its code may reach the data after it. */
        struct placement code = place_at(mapping, file);
        if (file->module && code.start < code.end && !file->module->was_missed)
            TRY(arming_note_miss(scan->supervisor, file->module,
                                 "it was mapped without the dynamic loader"));
    }
    return NULL;
}
