/* Chooses the engines that may serve a session, in their order, and opens each when it is needed. */
#include "record/engines.h"

#include <string.h>

static void list(struct supervisor *supervisor, const struct engine *engine)
{
    supervisor->engines[supervisor->engine_count++] = (struct engine_slot){.engine = engine};
}

/* A probe that has fired costs nothing more, while a detour costs a little for ever. */
static void list_engines(struct supervisor *supervisor)
{
    const struct session *session = supervisor->session;
    enum engine_choice choice = session->options->engine;
    bool counts = session->options->mode != MODE_HIT;
    bool prefers_detours = session->use == USE_FUZZING || (counts && session->use == USE_RECORDING);
    if (choice == ENGINE_DETOUR || (choice == ENGINE_AUTO && prefers_detours))
        list(supervisor, &detour_engine);
    if (choice == ENGINE_AUTO || choice == ENGINE_BPF || (choice == ENGINE_DETOUR && counts))
        list(supervisor, &bpf_engine);
    /* It needs no opening, and serves code that a program copies, whichever engine armed that. */
    list(supervisor, &ptrace_engine);
    supervisor->engines[supervisor->engine_count - 1].is_open = true;
}

struct error *engines_open(struct supervisor *supervisor, struct engine_slot *slot)
{
    if (slot->is_open)
        return NULL;
    if (slot->refusal)
        return error_new(ERROR_UNSUPPORTED, "%s", slot->refusal);
    struct error *error = slot->engine->open(supervisor);
    slot->is_open = !error;
    if (error) {
        slot->engine->close(supervisor);
        slot->refusal = strdup(error->message);
    }
    return error;
}

static enum plan_style choose_style(const struct session *session, const struct engine *engine)
{
    bool lists_hits = session->collector.lists_hits;
    if (engine != &bpf_engine && session_disarms(session))
        return PLAN_FIRST;
    /* Where a run's end may go unseen, a probe that goes again comes as early as it can. */
    if (session->options->probes_every_block || (lists_hits && session_disarms(session)))
        return PLAN_FIRST_SAFE;
    return session->options->pids || lists_hits ? PLAN_DENSE : PLAN_SPARSE;
}

static struct error *open_first(struct supervisor *supervisor, const struct engine **first)
{
    const struct session *session = supervisor->session;
    const struct record_options *options = session->options;
    for (struct engine_slot *slot = supervisor->engines;; slot++) {
        *first = slot->engine;
        struct error *error = engines_open(supervisor, slot);
        if (!error || error->code != ERROR_UNSUPPORTED || session->use == USE_SELF)
            return error;
        struct error *advice = NULL;
        if (options->engine != ENGINE_AUTO)
            advice = error_new(ERROR_UNSUPPORTED, "%s. Use %s, or see 'ucov doctor'",
                               error->message, option_names(options)->ptrace);
        else if (slot[1].engine == &ptrace_engine)
            observer_notice(options->observer, "using ptrace: %s", error->message);
        error_free(error);
        TRY(advice);
    }
}

struct error *engines_choose(struct supervisor *supervisor)
{
    struct modules *modules = &supervisor->session->modules;
    const struct engine *first;
    list_engines(supervisor);
    TRY(open_first(supervisor, &first));
    modules->style = choose_style(supervisor->session, first);
    /* Nobody could remove the breakpoints that children of an undumpable process inherit. */
    if (first->has_breakpoints && !supervisor->may_trace_all)
        modules->hook_needs |= HOOKS_FOR_BREAKPOINTS;
    if (first == &detour_engine)
        modules->hook_needs |= HOOKS_FOR_DETOURS;
    return session_name_engine(supervisor->session, first->name);
}

void engines_close(struct supervisor *supervisor)
{
    FOR_OPEN_ENGINES(engine, supervisor)
        if (engine->close)
            engine->close(supervisor);
    while (supervisor->engine_count)
        free(supervisor->engines[--supervisor->engine_count].refusal);
}
