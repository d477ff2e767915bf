/* Chooses the engines that may serve a session, in their order, and opens each when it is needed.
 */
#include "record/engines.h"

#include <string.h>

#include "arch/relocator.h"
#include "base/clock.h"

/* Runs this short lose less to detours than to planting breakpoints. */
#define RAPID_START_SECONDS 0.1

enum {
    RAPID_STARTS = 3
};

static void list(struct supervisor *supervisor, const struct engine *engine)
{
    supervisor->engines[supervisor->engine_count++] = (struct engine_slot){.engine = engine};
}

/* In hit mode a probe that has fired costs nothing more, while a detour costs a little for ever. */
static void list_engines(struct supervisor *supervisor)
{
    const struct session *session = supervisor->session;
    enum engine_choice choice = session->options->engine;
    bool counts = session->options->mode != MODE_HIT;
    if (choice == ENGINE_DETOUR || (choice == ENGINE_AUTO && session->use == USE_RECORDING))
        list(supervisor, &detour_engine);
    if (choice == ENGINE_AUTO && !counts)
        supervisor->first_engine = supervisor->engine_count;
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

struct engine_slot *engines_first(struct supervisor *supervisor)
{
    return &supervisor->engines[supervisor->first_engine];
}

/* Under ptrace each start pays for writing the breakpoints, and for watching its first calls. */
static bool may_switch_to_detours(struct supervisor *supervisor)
{
    return relocator_is_available() && engines_first(supervisor)->engine == &ptrace_engine &&
           supervisor->engines[0].engine == &detour_engine && !supervisor->engines[0].refusal;
}

bool engines_note_start(struct supervisor *supervisor, struct start_rate *starts)
{
    double now = clock_seconds();
    starts->rapid = now - starts->last < RAPID_START_SECONDS ? starts->rapid + 1 : 0;
    starts->last = now;
    return starts->rapid >= RAPID_STARTS && may_switch_to_detours(supervisor);
}

/* A thread's blocks would lose their order between the BPF ring and its own. */
bool engines_may_serve(const struct supervisor *supervisor, const struct engine *engine,
                       const struct space *space)
{
    const struct session *session = supervisor->session;
    bool is_ordered = session->options->mode == MODE_TRACE;
    if (engine == &detour_engine)
        return space->detours.is_preferred && !(is_ordered && space->has_private_copies);
    if (engine == &bpf_engine)
        return !space->needs_breakpoints && !(is_ordered && space->detours.is_on);
    return session->options->engine != ENGINE_BPF && session->use != USE_SELF;
}

static struct error *open_first(struct supervisor *supervisor)
{
    const struct session *session = supervisor->session;
    const struct record_options *options = session->options;
    for (;; supervisor->first_engine++) {
        struct engine_slot *slot = engines_first(supervisor);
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
    list_engines(supervisor);
    TRY(open_first(supervisor));
    const struct engine *first = engines_first(supervisor)->engine;
    modules->style = choose_style(supervisor->session, first);
    /* Nobody could remove the breakpoints that children of an undumpable process inherit. */
    if (first != &bpf_engine && !supervisor->may_trace_all)
        modules->hook_needs |= HOOKS_FOR_BREAKPOINTS;
    if (first == &detour_engine || may_switch_to_detours(supervisor))
        modules->hook_needs |= HOOKS_FOR_DETOURS;
    if (first == &bpf_engine && supervisor->session->options->engine == ENGINE_AUTO &&
        supervisor->session->use == USE_RECORDING && session_disarms(supervisor->session))
        modules->hook_needs |= HOOKS_FOR_UPROBES;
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
