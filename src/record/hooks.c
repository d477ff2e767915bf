/* A hook is passed by changing registers alone, so it needs no access to the target's memory. */
#include "record/hooks.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "record/detour/detours.h"
#include "record/scan.h"
#include "record/system_calls.h"

enum {
    /* They take about 50 ms. The C library makes one for each page that a thread's heap grows by.
     */
    PROTECTIONS_MAX = 4096,
};

static bool holds(const struct placement *placement, const struct hook *hook)
{
    uint64_t pointer = placement->file_base + hook->offset;
    return placement_overlaps(placement, pointer, pointer + 1);
}

/* Where its breakpoint goes, or 0. */
static uint64_t pointer_of(const struct placement *placement, const struct hook *hook)
{
    uint64_t pointer = placement->file_base + hook->offset;
    if (hook_is_optional(hook) && placement_has_probes(placement) &&
        !placement->module->hooks_replace_probes)
        return 0;
    return !holds(placement, hook)               ? 0
           : placement->engine == &detour_engine ? detours_find_instruction(placement, pointer)
                                                 : pointer;
}

const struct hook *hooks_find(const struct placement *placement, uint64_t start, uint64_t end)
{
    ARRAY_FOR(hook, *code_file_hooks(placement->file)) {
        uint64_t pointer = placement->file_base + hook->offset;
        if (placement->has_hooks && start <= pointer && pointer < end && holds(placement, hook))
            return hook;
    }
    return NULL;
}

/* Without wanted libraries or detours, the loader matters only until the C library is there. */
static bool needs_loader(const struct supervisor *supervisor, const struct placement *loader)
{
    return supervisor->session->selection.wants_libraries || loader->module;
}

/* Stopping at each mmap() is dear for other programs. */
static bool may_map_module(const struct space *space)
{
    ARRAY_FOR(placement, space->placements)
        if (placement->engine == &detour_engine && placement->module->may_map_itself)
            return true;
    return false;
}

/* The C library calls mprotect() for itself whenever a thread's heap grows. */
static bool may_protect_code(const struct space *space)
{
    ARRAY_FOR(placement, space->placements)
        if (placement->file->names_mprotect && !path_is_c_library(placement->file->path))
            return true;
    return space->is_static;
}

static bool is_wanted(const struct supervisor *supervisor, const struct space *space,
                      const struct placement *placement, const struct hook *hook)
{
    if (!hook_is_optional(hook))
        return true;
    if (supervisor->session->modules.hook_needs & HOOKS_FOR_UPROBES)
        return placement->module || may_protect_code(space);
    return hook->call == SYS_mmap       ? may_map_module(space)
           : hook->call == SYS_mprotect ? space->detours.is_preferred && may_protect_code(space)
                                        : space->detours.is_preferred;
}

struct error *hooks_follow_imports(const struct supervisor *supervisor, const struct thread *thread)
{
    const struct space *space = thread_space(thread);
    ARRAY_FOR(placement, space->placements) {
        ARRAY_FOR(hook, *code_file_hooks(placement->file)) {
            bool is_due = placement->has_hooks && hook_is_optional(hook) &&
                          is_wanted(supervisor, space, placement, hook);
            uint64_t pointer = is_due ? pointer_of(placement, hook) : 0;
            if (pointer)
                TRY(memory_write(thread_memory(thread), pointer, &(code_unit){BREAKPOINT},
                                 BREAKPOINT_SIZE));
        }
    }
    return NULL;
}

struct error *hooks_plant(struct supervisor *supervisor, const struct thread *thread,
                          struct placement *placement)
{
    const hook_array *hooks = code_file_hooks(placement->file);
    struct space *space = thread_space(thread);
    if (!hooks->count ||
        (space->is_plain && !may_map_module(space) && !needs_loader(supervisor, placement) &&
         !(supervisor->session->modules.hook_needs & HOOKS_FOR_BREAKPOINTS) &&
         !placement->file->is_plain_program))
        return NULL;
    /* A breakpoint that is there already is a debugger's, and must not be taken for ours. */
    ARRAY_FOR(hook, *hooks) {
        code_unit present = hook->unit;
        uint64_t pointer = pointer_of(placement, hook);
        if (pointer)
            TRY(memory_read(thread_memory(thread), pointer, &present, sizeof(present)));
        /* A library that is loaded again may find its copies as it left them. */
        if (present != hook->unit && placement_overlaps(placement, pointer, pointer + 1)) {
            space->needs_every_call |= supervisor->session->selection.wants_libraries;
            return NULL;
        }
    }
    placement->has_hooks = hooks->count != 0;
    ARRAY_FOR(hook, *hooks) {
        bool is_loader = hook->call == HOOK_LOADER;
        uint64_t pointer = pointer_of(placement, hook);
        if (!pointer || !is_wanted(supervisor, space, placement, hook) ||
            (is_loader && supervisor->joining && !needs_loader(supervisor, placement) &&
             !space->detours.is_on))
            continue;
        space->has_loader_hook |= is_loader;
        TRY(memory_write(thread_memory(thread), pointer, &(code_unit){BREAKPOINT},
                         BREAKPOINT_SIZE));
    }
    return NULL;
}

static void remove_hook(const struct thread *thread, const struct placement *placement,
                        const struct hook *hook)
{
    uint64_t pointer = pointer_of(placement, hook);
    code_unit present;
    if (placement->has_hooks && pointer &&
        !error_discard(memory_read(thread_memory(thread), pointer, &present, sizeof(present))) &&
        present == BREAKPOINT)
        error_discard(memory_write(thread_memory(thread), pointer, &hook->unit, BREAKPOINT_SIZE));
}

void hooks_remove(const struct thread *thread, const struct placement *placement)
{
    ARRAY_FOR(hook, *code_file_hooks(placement->file))
        remove_hook(thread, placement, hook);
}

/* The registers are those of an mprotect() that comes next. */
static bool may_concern_code(const struct space *space, const struct registers *registers)
{
    uint64_t start = registers_argument(registers, 0);
    uint64_t end = start + roundup(registers_argument(registers, 1), getpagesize());
    ARRAY_FOR(placement, space->placements)
        if (placement->engine && placement_overlaps(placement, start, end))
            return true;
    return space->detours.is_preferred && registers_argument(registers, 2) & PROT_EXEC;
}

struct error *hooks_pass(struct thread *thread, const struct placement *placement,
                         const struct hook *hook, struct registers *registers)
{
    struct space *space = thread_space(thread);
    if (hook->call != HOOK_LOADER) {
        registers_load_call_number(registers, registers_pointer(registers), hook->call);
        if (hook->call != SYS_mprotect || !hook->has_arguments ||
            may_concern_code(space, registers))
            system_calls_watch(thread, 1);
        /* Detours cannot do without it: copies that went stale would be run for ever. */
        if (hook->call == SYS_mprotect && !space->detours.is_preferred &&
            ++space->protections > PROTECTIONS_MAX)
            remove_hook(thread, placement, hook);
        return NULL;
    }
    /* Any return instruction does, and keeps a shadow stack in step. */
    uint64_t next =
        registers_link(registers)
            ?: vdso_find(thread_space(thread)->vdso, RETURN_BYTES, sizeof(RETURN_BYTES) - 1);
    if (!next) {
        TRY(memory_read(thread_memory(thread), registers_stack(registers), &next, sizeof(next)));
        registers_pop(registers);
    }
    registers_set_pointer(registers, next);
    return NULL;
}

static bool has_c_library(const struct space *space)
{
    ARRAY_FOR(placement, space->placements)
        if (path_is_c_library(placement->file->path))
            return true;
    return false;
}

/*
 * The last call of the hook may come after ifunc resolvers have run, so where libraries are wanted
 * the first starts a watch of the system calls, which sees each mmap.
 */
struct error *hooks_follow_loader(struct supervisor *supervisor, struct thread *thread)
{
    const struct space *space = thread_space(thread);
    if (supervisor->session->selection.wants_libraries)
        system_calls_watch(thread, WATCH_AFTER_LOADER);
    TRY(scan_space(supervisor, thread, -1));
    ARRAY_FOR(placement, space->placements)
        ARRAY_FOR(hook, *code_file_hooks(placement->file))
            if (hook->call == HOOK_LOADER && !needs_loader(supervisor, placement) &&
                has_c_library(space) && !space->detours.is_on)
                remove_hook(thread, placement, hook);
    return NULL;
}
