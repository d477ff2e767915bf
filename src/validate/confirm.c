/* Rules out ucov's detours, which move code, by seeing the difference under probes, which do not.
 */
#include "validate/round.h"

/* How many executions of blocks, in both runs together, each engine records in a few seconds. */
#define MOST_BLOCKS_FOR_BPF 2000000
#define MOST_BLOCKS_FOR_PTRACE 200000
#define SECONDS_FOR_PROBES 30.0

static bool used_detours(const struct round *round)
{
    return strstr(round->trials[BEFORE].run.recording->engine, "detour") ||
           strstr(round->trials[AFTER].run.recording->engine, "detour");
}

static uint64_t count_executions(const struct round *round)
{
    uint64_t total = 0;
    FOR_SIDES(side)
        ARRAY_FOR(module, round->trials[side].run.recording->modules)
            for (uint32_t block = 0; block < module->graph->blocks.count; block++)
                total += module->counts[block];
    return total;
}

/* Gives the symptoms that two new runs show. In hit mode, only their results are compared. */
static struct error *run_with_engine(struct round *round, enum engine_choice engine, enum mode mode,
                                     bool *has_run, uint64_t *symptoms)
{
    CLEANUP(trial_release) struct trial original = {0}, rewritten = {0};
    CLEANUP(finding_release) struct finding finding = {0};
    FOR_SIDES(side) {
        struct run_plan plan = round_plan(round, side);
        plan.engine = engine;
        plan.mode = mode;
        plan.seconds += SECONDS_FOR_PROBES;
        if (mode == MODE_HIT && round->trials[side].run.timed_out)
            plan.seconds = round_short_limit(round) + original.run.seconds;
        TRY(round_record(round, plan, side == BEFORE ? &original : &rewritten));
    }
    TRY(mode == round->subject->level
            ? round_judge(round, &original, AFTER, &rewritten, &finding)
            : compare_results(&original, &rewritten, &round->subject->outputs, &finding));
    *symptoms = finding.symptoms;
    *has_run = finding.verdict != VALIDATION_INCONCLUSIVE;
    return NULL;
}

/* Leaves `has_run` false if that would take too long, or shows nothing either way. */
static struct error *run_with_probes(struct round *round, enum mode mode, bool *has_run,
                                     uint64_t *symptoms)
{
    uint64_t cost = mode == MODE_HIT ? 0 : count_executions(round);
    if (cost > MOST_BLOCKS_FOR_BPF)
        return NULL;
    struct error *error = run_with_engine(round, ENGINE_BPF, mode, has_run, symptoms);
    if (error && error->code == ERROR_UNSUPPORTED) {
        error_free(error);
        if (cost > MOST_BLOCKS_FOR_PTRACE)
            return NULL;
        error = run_with_engine(round, ENGINE_PTRACE, mode, has_run, symptoms);
    }
    return error;
}

struct error *round_rule_out_detours(struct round *round)
{
    struct finding *finding = &round->finding;
    if (!used_detours(round))
        return NULL;
    uint64_t wanted = finding->symptoms & ~round->excused, seen = 0;
    bool has_compared_results = false, has_compared_path = false;
    if (finding->divergence.cause == CAUSE_CODE)
        wanted |= SYMPTOM_BIT(SYMPTOM_PATH);
    if (wanted & ~SYMPTOM_BIT(SYMPTOM_PATH))
        TRY(run_with_probes(round, MODE_HIT, &has_compared_results, &seen));
    if (!(seen & wanted) && !finding->timed_out[BEFORE] && !finding->timed_out[AFTER])
        TRY(run_with_probes(round, round->subject->level, &has_compared_path, &seen));
    if (seen & wanted)
        finding->confirmation = CONFIRMATION_DONE;
    else if (has_compared_path || (has_compared_results && finding->divergence.cause != CAUSE_CODE))
        finding_withdraw(finding, "the difference is gone without ucov's detours. Use --engine bpf "
                                  "or --engine ptrace");
    else
        finding->confirmation = CONFIRMATION_LACKING;
    return NULL;
}
