/* The policy around the engines. */
#include "record/arming.h"

#include <errno.h>
#include <string.h>

#include "record/hooks.h"
#include "record/sites.h"

struct error *arming_note_miss(struct supervisor *supervisor, struct probed_module *module,
                               const char *reason)
{
    module->was_missed = true;
    return recording_add_gap(supervisor->session->recording, "%s" GAP_UNTRACED "%s", module->path,
                             reason);
}

static struct error *prepare(struct supervisor *supervisor, struct probed_module *module)
{
    const struct session *session = supervisor->session;
    if (module->is_prepared || !supervisor->engine->prepare)
        return NULL;
    TRY(supervisor->engine->prepare(supervisor, module));
    module->is_prepared = true;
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

struct error *arming_prepare_all(struct supervisor *supervisor)
{
    ARRAY_FOR(module, supervisor->session->modules.list)
        TRY(prepare(supervisor, *module));
    return NULL;
}

static struct error *arm_with(struct supervisor *supervisor, const struct engine *engine,
                              struct thread *thread, struct placement *placement, bool is_fresh)
{
    TRY(engine->arm(supervisor, thread, placement, is_fresh));
    placement->engine = engine;
    thread_space(thread)->has_breakpoints |= engine->has_breakpoints;
    thread_space(thread)->has_private_copies |= !engine->has_breakpoints;
    return NULL;
}

/* Breakpoints need no help from the target, so they work where it cannot map a copy. */
static struct error *fall_back(struct supervisor *supervisor, struct thread *thread,
                               struct placement *placement, const struct error *cause)
{
    struct session *session = supervisor->session;
    if (!strstr(session->recording->engine, ptrace_engine.name))
        observer_notice(session->options->observer, "using ptrace for %s in process %d: %s",
                        placement->module->path, thread->process->pid, cause->message);
    TRY(session_name_engine(session, ptrace_engine.name));
    return arm_with(supervisor, &ptrace_engine, thread, placement, false);
}

static struct error *arm_module(struct supervisor *supervisor, struct thread *thread,
                                struct placement *placement)
{
    const struct session *session = supervisor->session;
    struct probed_module *module = placement->module;
    const struct space *space = thread_space(thread);
    if (space->is_closed)
        return arming_note_miss(supervisor, module, space->closing_reason);
    bool is_fresh = thread->tid && !supervisor->joining && !thread->debuggee.debugger &&
                    !space->is_stale && (space->is_known || thread->call.is_exec);
    /* A stale copy may have our own, of a library that its parent has unloaded since. */
    if (!is_fresh && !space->is_stale &&
        sites_has_foreign_breakpoint(thread_memory(thread), placement))
        return arming_note_miss(supervisor, module,
                                "a debugger or another tracer has breakpoints in it");

    struct error *error =
        prepare(supervisor, module)
            ?: arm_with(supervisor, supervisor->engine, thread, placement, is_fresh);
    if (!error || error->number == ESRCH || session->use == USE_SELF)
        return error;
    bool may_fall_back =
        session->options->engine == ENGINE_AUTO && !supervisor->engine->has_breakpoints;
    struct error *result = may_fall_back ? fall_back(supervisor, thread, placement, error)
                                         : arming_note_miss(supervisor, module, error->message);
    error_free(error);
    return result;
}

struct error *arming_arm(struct supervisor *supervisor, struct thread *thread,
                         struct placement *placement)
{
    /* It is placed only so that the breakpoints that it inherited get cleared. */
    if (supervisor->is_leaving) {
        placement->engine = placement->module ? &ptrace_engine : NULL;
        return NULL;
    }
    if (placement->module)
        TRY(arm_module(supervisor, thread, placement));
    return thread_space(thread)->is_closed ? NULL : hooks_plant(supervisor, thread, placement);
}

struct error *arming_clear(struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (space->is_cleared)
        return NULL;
    /* A placement that cannot be read has just been unmapped. The rest must be cleared anyway. */
    ARRAY_FOR(placement, space->placements) {
        hooks_remove(thread, placement);
        if (placement->engine)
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
    TRY(arming_clear(thread));
    if (supervisor->engine != &ptrace_engine)
        TRY(ptrace_engine.withdraw(supervisor, thread));
    return supervisor->engine->withdraw(supervisor, thread);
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
    TRY(arming_clear(thread));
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
