/* The policy around the engines. */
#include "record/arming.h"

#include <errno.h>
#include <string.h>

#include "record/detour/detours.h"
#include "record/engines.h"
#include "record/hooks.h"
#include "record/moving.h"
#include "record/sigtrap.h"
#include "record/sites.h"

struct error *arming_note_miss(struct supervisor *supervisor, struct probed_module *module,
                               const char *reason)
{
    module->was_missed = true;
    return recording_add_gap(supervisor->session->recording, "%s" GAP_UNTRACED "%s", module->path,
                             reason);
}

static struct error *prepare(struct supervisor *supervisor, struct engine_slot *slot,
                             struct probed_module *module)
{
    const struct session *session = supervisor->session;
    unsigned bit = 1U << (slot - supervisor->engines);
    TRY(engines_open(supervisor, slot));
    if (module->prepared & bit || !slot->engine->prepare)
        return NULL;
    TRY(slot->engine->prepare(supervisor, module));
    module->prepared |= bit;
    if (slot->engine != &bpf_engine)
        return NULL;
    uint32_t refused = 0;
    for (uint32_t site = 0; site < module->plan->sites.count; site++)
        refused += module->tally.is_unarmed[site];
    if (refused && session->collector.writer)
        return recording_add_gap(session->recording, "the kernel refused %u probes in %s", refused,
                                 module->path);
    if (refused)
        observer_notice(session->options->observer,
                        "warning: the kernel refused %u probes in %s; their blocks may be unknown",
                        refused, module->path);
    return NULL;
}

/* What the first engine cannot prepare, it will refuse again when there is a mapping to arm. */
struct error *arming_prepare_all(struct supervisor *supervisor)
{
    struct engine_slot *slot = engines_first(supervisor);
    ARRAY_FOR(module, supervisor->session->modules.list) {
        struct error *error = prepare(supervisor, slot, *module);
        if (error && slot->engine == &detour_engine && error->code == ERROR_UNSUPPORTED)
            error_free(TAKE(error));
        TRY(error);
    }
    return NULL;
}

static struct error *arm_with(struct supervisor *supervisor, struct engine_slot *slot,
                              struct thread *thread, struct placement *placement, bool is_fresh)
{
    const struct engine *engine = slot->engine;
    struct space *space = thread_space(thread);
    TRY(prepare(supervisor, slot, placement->module));
    /* Only where there are breakpoints are the settings of SIGTRAP kept track of. */
    if (engine->has_breakpoints && !space->has_breakpoints && !thread->call.is_exec) {
        sigtrap_refresh(thread);
        sigtrap_learn_action(supervisor, thread);
    }
    TRY(engine->arm(supervisor, thread, placement, is_fresh));
    placement->engine = engine;
    space->has_breakpoints |= engine->has_breakpoints;
    space->has_private_copies |= engine->owner != NULL;
    *(engine == &detour_engine ? &placement->module->was_moved : &placement->module->was_probed) =
        true;
    if (engine == &detour_engine)
        moving_halt_outdated(supervisor, thread);
    return NULL;
}

static struct error *name_engine(struct session *session, const struct thread *thread,
                                 const struct placement *placement, const char *cause)
{
    const char *name = placement->engine->name;
    if (cause && !strstr(session->recording->engine, name))
        observer_notice(session->options->observer, "using %s for %s in process %d: %s", name,
                        placement->module->path, thread->process->pid, cause);
    /* Until now the recording has named the engine that was expected. */
    if (!session->has_armed)
        *session->recording->engine = 0;
    session->has_armed = true;
    return session_name_engine(session, name);
}

/* `cause` says why the placement's earlier engine is no good, or is NULL. */
static struct error *try_engines(struct supervisor *supervisor, struct thread *thread,
                                 struct placement *placement, bool is_fresh, const char *cause)
{
    struct error *first = NULL;
    for (unsigned index = 0; index < supervisor->engine_count; index++) {
        struct engine_slot *slot = &supervisor->engines[index];
        if (slot->refusal || !engines_may_serve(supervisor, slot->engine, thread_space(thread)) ||
            (cause && slot->engine == &detour_engine))
            continue;
        struct error *error = arm_with(supervisor, slot, thread, placement, is_fresh);
        if (!error || error->number == ESRCH) {
            error = error
                        ?: name_engine(supervisor->session, thread, placement,
                                       cause
                                           ?: first ? first->message
                                                    : NULL);
            error_free(first);
            return error;
        }
        first = error_first(first, error);
    }
    if (supervisor->session->use == USE_SELF)
        return first;
    struct error *result =
        arming_note_miss(supervisor, placement->module, first ? first->message : cause);
    error_free(first);
    return result;
}

static struct error *arm_module(struct supervisor *supervisor, struct thread *thread,
                                struct placement *placement)
{
    struct probed_module *module = placement->module;
    struct space *space = thread_space(thread);
    if (space->is_closed)
        return arming_note_miss(supervisor, module, space->closing_reason);
    bool is_fresh = thread->tid && !supervisor->joining && !thread->debuggee.debugger &&
                    !space->is_stale && (space->is_known || thread->call.is_exec);
    /* A stale copy may have our own, of a library that its parent has unloaded since. */
    if (!is_fresh && !space->is_stale &&
        sites_has_foreign_breakpoint(thread_memory(thread), placement))
        return arming_note_miss(supervisor, module,
                                "a debugger or another tracer has breakpoints in it");
    if (!module->may_patch_itself || supervisor->session->options->engine != ENGINE_AUTO)
        return try_engines(supervisor, thread, placement, is_fresh, NULL);
    space->needs_breakpoints = true;
    return try_engines(supervisor, thread, placement, is_fresh,
                       "it may change its code through /proc/self/mem. If it does not, --engine "
                       "can choose a faster one");
}

struct error *arming_arm(struct supervisor *supervisor, struct thread *thread,
                         struct placement *placement)
{
    /* It is placed only so that the breakpoints that it inherited get cleared. */
    if (supervisor->is_leaving) {
        placement->engine = placement->module ? &ptrace_engine : NULL;
        return NULL;
    }
    const struct code_file *file = placement->file;
    if (file->module ? file->module->rivals_detours : file->rivals_detours)
        thread_space(thread)->detours.obstacle = DETOURS_RIVAL;
    if (placement->module)
        TRY(arm_module(supervisor, thread, placement));
    if (thread_space(thread)->is_closed)
        return NULL;
    TRY(hooks_plant(supervisor, thread, placement));
    bool may_need_more = file->names_mprotect || (file->module && file->module->may_map_itself);
    return may_need_more ? hooks_follow_imports(supervisor, thread) : NULL;
}

struct error *arming_replace_detours(struct supervisor *supervisor, struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (space->detours.is_on && space->detours.obstacle) {
        moving_end(supervisor, thread);
        ARRAY_FOR(placement, space->placements) {
            if (placement->engine != &detour_engine || space->is_closed || supervisor->is_leaving)
                continue;
            TRY(space->detours.is_stuck
                    ? arming_note_miss(supervisor, placement->module, space->detours.obstacle)
                    : try_engines(supervisor, thread, placement, false, space->detours.obstacle));
            if (!space->detours.is_stuck)
                TRY(hooks_plant(supervisor, thread, placement));
        }
    }
    return NULL;
}

/*
 * A uprobe runs its instruction as the file has it, and the kernel plants it again, over whatever
 * is there, when the mapping is split. The file's pages come back with the bytes that the copy had,
 * so the breakpoints stay, and are ours from then on.
 */
struct error *arming_replace_uprobes(struct supervisor *supervisor, struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (!space->must_drop_uprobes || space->is_closed || supervisor->is_leaving)
        return NULL;
    space->must_drop_uprobes = false;
    moving_halt_space(supervisor, thread);
    TRY(supervisor_take_hits(supervisor));
    error_discard(bpf_engine.withdraw(supervisor, thread));
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(thread->tid, &mappings));
    ARRAY_FOR(placement, space->placements) {
        const struct mapping *mapping = mappings_find(&mappings, placement->start);
        if (placement->engine != &bpf_engine || !mapping)
            continue;
        if (bpf_engine.owner(supervisor, mapping)) {
            space->has_private_copies = true;
            TRY(recording_add_gap(supervisor->session->recording,
                                  "%s may have run its old instructions: " ARMING_WRITABLE
                                  ", and its uprobes could not be replaced",
                                  placement->module->path));
            continue;
        }
        placement->inode = mapping->inode;
        TRY(try_engines(supervisor, thread, placement, false, ARMING_WRITABLE));
    }
    return NULL;
}

struct error *arming_clear(struct supervisor *supervisor, struct thread *thread)
{
    struct space *space = thread_space(thread);
    moving_end(supervisor, thread);
    if (space->is_cleared)
        return NULL;
    /* A placement that cannot be read has just been unmapped. The rest must be cleared anyway. */
    ARRAY_FOR(placement, space->placements) {
        hooks_remove(thread, placement);
        if (placement_has_probes(placement))
            error_discard(sites_write(thread_memory(thread), placement, false));
    }
    /* A thread that dies meanwhile leaves the work to the next that stops. */
    struct thread_status status = {0};
    if (thread->tid)
        TRY(thread_status_read(thread->tid, &status));
    space->is_cleared = !status.is_zombie;
    return NULL;
}

struct error *arming_withdraw(struct supervisor *supervisor, struct thread *thread)
{
    TRY(arming_clear(supervisor, thread));
    TRY(moving_realign(supervisor, thread));
    struct error *error = NULL;
    FOR_OPEN_ENGINES(engine, supervisor)
        error = error_first(error, engine->withdraw(supervisor, thread));
    return error;
}

struct error *arming_give_up(struct supervisor *supervisor, struct thread *thread,
                             const char *reason)
{
    struct session *session = supervisor->session;
    struct space *space = thread_space(thread);
    if (space->is_closed || supervisor->is_leaving)
        return NULL;
    space->is_closed = true;
    space->closing_reason = reason;
    TRY(arming_clear(supervisor, thread));
    bool is_lossy = false;
    ARRAY_FOR(placement, space->placements) {
        if (placement->engine)
            TRY(arming_note_miss(supervisor, placement->module, reason));
        is_lossy |= placement->engine != NULL;
    }
    if (!is_lossy && session->selection.wants_libraries)
        return recording_add_gap(session->recording, "a process may have loaded modules unseen: %s",
                                 reason);
    return is_lossy ? collector_mark(&session->collector, thread->id, EVENT_GAP, NO_ID) : NULL;
}
