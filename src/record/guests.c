/* Tells a guest by who maps it, or by its data. */
#include "record/guests.h"

#include <sys/mman.h>

#include "binary/dynamic.h"
#include "record/arming.h"

#define REASON "another program loaded it by itself, as valgrind and emulators do"

bool guests_may_arrive(const struct thread *thread)
{
    const struct space *space = thread_space(thread);
    if (!space->has_loader_hook)
        return space->is_static;
    return thread->call.is_open && !thread->call.is_exec && !thread->call.is_loaders;
}

struct error *guests_give_way(struct supervisor *supervisor, struct thread *thread)
{
    return arming_give_up(supervisor, thread, REASON);
}

/* An emulator need not make code executable. A linker maps files too, but not by segments. */
static bool is_unknown_data(const struct space *space, const struct mapping *mapping)
{
    if (!mapping->inode || !mapping->offset || mapping->is_shared || mapping->is_executable ||
        !(mapping->protection & PROT_WRITE))
        return false;
    ARRAY_FOR(placement, space->placements)
        if (placement->inode == mapping->inode ||
            placement_overlaps(placement, mapping->start, mapping->end))
            return false;
    return true;
}

struct error *guests_find(struct supervisor *supervisor, const struct space *space,
                          const struct mappings *mappings, bool was_killed)
{
    struct session *session = supervisor->session;
    ARRAY_FOR(mapping, mappings->list) {
        struct stat status;
        struct probed_module *module;
        if (!is_unknown_data(space, mapping) || stat(mapping->path, &status) < 0 ||
            !selection_wants_file(&session->selection, mapping->path, &status, false) ||
            error_discard(modules_load(&session->modules, mapping->path, mapping->path, &module)))
            continue;
        /* The dynamic loader may have been just about to report a library. */
        if (module->was_missed || (was_killed && binary_is_library(module->binary)))
            continue;
        TRY(modules_enrol(&session->modules, module));
        TRY(arming_note_miss(supervisor, module, REASON));
    }
    return NULL;
}
