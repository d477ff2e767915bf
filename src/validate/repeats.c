/*
 * Rules out chance. Both files run several more times, in an order that is drawn at random. A
 * symptom counts if every run of the rewritten file has it, and none of the original. Two programs
 * that behave alike get there once in 12,870 times at most, whatever their runs depend on: that is
 * the number of orders.
 */
#include <sys/random.h>

#include "validate/round.h"

#define REASON_OWN_PATH                                                                            \
    "the original may depend on its file's name or folder. Record each file under one name, and "  \
    "validate the recordings"

enum {
    RUNS_OF_EACH = 8,
    /* A series starts again when new noise changes the finding, but not for ever. */
    MOST_RUNS = 6 * RUNS_OF_EACH,
};

struct series {
    uint32_t left[SIDES];
    uint64_t steady; /* the symptoms of all its rewritten runs */
};

static struct series start_series(const struct finding *finding)
{
    return (struct series){{RUNS_OF_EACH, RUNS_OF_EACH}, finding->symptoms};
}

static struct error *draw_side(struct series *series, enum side *side)
{
    uint32_t number;
    if (getrandom(&number, sizeof(number), 0) < 0)
        return error_errno("cannot draw the order of the runs");
    *side = number % (series->left[BEFORE] + series->left[AFTER]) < series->left[BEFORE] ? BEFORE
                                                                                         : AFTER;
    series->left[*side]--;
    return NULL;
}

static bool part_alike(const struct divergence *left, const struct divergence *right)
{
    if (!left->common_count || !right->common_count)
        return left->exists == right->exists && left->common_count == right->common_count;
    const struct common_block *ours = &left->common[left->common_count - 1],
                              *theirs = &right->common[right->common_count - 1];
    return ours->modules[BEFORE] == theirs->modules[BEFORE] &&
           ours->blocks[BEFORE] == theirs->blocks[BEFORE];
}

/* Where the two cannot be given one layout, the original shows what other addresses do to it. */
static bool has_other_addresses(const struct round *round)
{
    const struct target *target = &round->subject->target;
    return !target->lie_alike && !(round->uses_copies && target->copies_lie_alike);
}

/* Takes what a run that has the original's code shows: noisy functions, and results that vary. */
static struct error *learn_from(struct round *round, const struct trial *trial,
                                struct finding *variation)
{
    uint32_t known = round->noise.causes.count;
    TRY(round_judge(round, &round->trials[BEFORE], BEFORE, trial, variation));
    TRY(noise_learn(&round->noise, variation));
    round->has_seen_chance |= variation->symptoms || round->noise.causes.count > known;
    if (variation->divergence.exists)
        variation->symptoms |= SYMPTOM_BIT(SYMPTOM_PATH);
    return round->noise.causes.count == known ? NULL
                                              : round_judge(round, &round->trials[BEFORE], AFTER,
                                                            &round->trials[AFTER], &round->finding);
}

static const char *explain(uint64_t symptoms)
{
    return symptoms >> SYMPTOM_OUTPUTS ? REASON_NONDETERMINISTIC
               ". --ignore-output leaves out lines that vary, and --setup removes what a run "
               "leaves behind"
                                       : REASON_NONDETERMINISTIC;
}

/* A run at other addresses has shown `symptoms`. Those are the cause unless one in place does too.
 */
static struct error *blame_addresses(struct round *round, uint64_t symptoms)
{
    CLEANUP(trial_release) struct trial trial = {0};
    CLEANUP(finding_release) struct finding variation = {0};
    TRY(round_record(round, round_plan(round, BEFORE), &trial));
    TRY(round_judge(round, &round->trials[BEFORE], BEFORE, &trial, &variation));
    if (variation.divergence.exists)
        variation.symptoms |= SYMPTOM_BIT(SYMPTOM_PATH);
    if (symptoms & ~variation.symptoms)
        round->excuse =
            REASON_NONDETERMINISTIC " at other addresses, and the rewrite has moved them";
    return NULL;
}

/* What a thread does by chance later on cannot have made it take another way before. */
static bool comes_later(const struct divergence *variation, const struct divergence *divergence)
{
    return variation->exists && divergence->exists && variation->thread == divergence->thread &&
           divergence->position && variation->position > divergence->position;
}

static struct error *repeat_original(struct round *round, struct series *series)
{
    CLEANUP(trial_release) struct trial trial = {0};
    CLEANUP(finding_release) struct finding variation = {0};
    struct divergence before = round->finding.divergence;
    struct run_plan plan = round_plan(round, BEFORE);
    plan.is_displaced = has_other_addresses(round);
    TRY(round_record(round, plan, &trial));
    TRY(learn_from(round, &trial, &variation));
    if (!finding_has_other_results(&round->finding) &&
        !part_alike(&before, &round->finding.divergence))
        *series = start_series(&round->finding);
    if (comes_later(&variation.divergence, &round->finding.divergence))
        variation.symptoms &= ~SYMPTOM_BIT(SYMPTOM_PATH);
    if (variation.symptoms & round->finding.symptoms & ~round->excused) {
        round->excused |= variation.symptoms;
        round->excuse = explain(variation.symptoms);
        if (plan.is_displaced)
            TRY(blame_addresses(round, variation.symptoms & round->finding.symptoms));
        SWAP(round->repeat, trial);
        SWAP(round->variation, variation);
    }
    return NULL;
}

static struct error *repeat_rewritten(struct round *round, struct series *series)
{
    CLEANUP(trial_release) struct trial trial = {0};
    CLEANUP(finding_release) struct finding again = {0};
    struct run_plan plan = round_plan(round, AFTER);
    if (round->finding.timed_out[AFTER])
        plan.seconds = round_short_limit(round);
    TRY(round_record(round, plan, &trial));
    TRY(round_judge(round, &round->trials[BEFORE], AFTER, &trial, &again));
    series->steady &= again.symptoms;
    if (!part_alike(&again.divergence, &round->finding.divergence))
        series->steady &= ~SYMPTOM_BIT(SYMPTOM_PATH);
    return NULL;
}

static uint64_t unexcused(const struct round *round)
{
    return round->finding.symptoms & ~round->excused;
}

static bool is_proven(const struct round *round)
{
    return round->finding.divergence.cause == CAUSE_CODE;
}

/* A run of the same file is one more of the original. */
static struct error *excuse_identical(struct round *round)
{
    CLEANUP(finding_release) struct finding variation = {0};
    TRY(learn_from(round, &round->trials[AFTER], &variation));
    if (round->finding.symptoms)
        finding_withdraw(&round->finding, explain(variation.symptoms));
    return NULL;
}

/* Once no symptom is steady, only the original runs on, as it may yet show the same noise. */
static struct error *run_series(struct round *round, struct series *series, uint32_t *runs)
{
    for (; *runs < MOST_RUNS && unexcused(round) && !is_proven(round); ++*runs) {
        enum side side = BEFORE;
        if (series->steady & unexcused(round)) {
            if (!series->left[BEFORE] && !series->left[AFTER])
                return NULL;
            TRY(draw_side(series, &side));
        }
        observer_progress(round->observer, "ruling out chance", *runs, MOST_RUNS);
        TRY((side == BEFORE ? repeat_original : repeat_rewritten)(round, series));
    }
    series->steady = 0;
    return NULL;
}

struct error *round_rule_out_chance(struct round *round)
{
    struct finding *finding = &round->finding;
    if (round->subject->target.are_identical)
        return excuse_identical(round);
    struct series series = start_series(finding);
    uint32_t runs = 0;
    TRY(run_series(round, &series, &runs));
    observer_progress(round->observer, "ruling out chance", MOST_RUNS, MOST_RUNS);
    if (!finding->symptoms || is_proven(round))
        return NULL;
    uint64_t standing = series.steady & unexcused(round);
    if (!unexcused(round))
        finding_withdraw(finding, round->excuse);
    else if (!standing)
        finding_withdraw(finding, "the rewritten program differs in some runs and not in others");
    else if (!(standing &= ~round->may_follow_name))
        finding_withdraw(finding, REASON_OWN_PATH);
    if (!standing)
        return NULL;
    finding->reason = symptoms_describe(standing);
    finding->repeat_runs = 2 * RUNS_OF_EACH;
    if (finding->symptoms & ~standing & SYMPTOM_BIT(SYMPTOM_PATH))
        finding->divergence.doubt = "the path varies from run to run";
    return NULL;
}

/* What is noise in the order need be none in the totals, so all but the unwinders is forgotten. */
static struct error *judge_totals(struct round *round)
{
    const struct trial *original = &round->trials[BEFORE];
    if (noise_has_unwound(original->run.recording))
        TRY(noise_learn_unwinders(&round->noise, original->run.recording));
    TRY(round_judge(round, original, AFTER, &round->trials[AFTER], &round->finding));
    return round->finding.symptoms ? round_rule_out_chance(round) : NULL;
}

struct error *round_compare_totals(struct round *round)
{
    CLEANUP(finding_release) struct finding of_order = {0};
    SWAP(round->finding, of_order);
    map_free(&round->noise.causes);
    round->noise = (struct noise){0};
    round->excused = 0;
    round->compares_totals = true;
    TRY(judge_totals(round));
    round->finding.is_of_totals = true;
    if (round->finding.verdict != VALIDATION_DIFFERS)
        SWAP(round->finding, of_order);
    return NULL;
}
