/* The first two runs of a round, and ruling out the layout. */
#include "validate/round.h"

#include <sys/param.h>

#include "validate/layout_copy.h"

/* By default the original has this long, and later runs a margin over what it took. */
#define ORIGINAL_SECONDS 600.0
#define MARGIN_FACTOR 10.0
#define MARGIN_SECONDS 5.0
/* A run that is cut off sooner than this many times the original's time may only be slow. */
#define LEAST_HANG_FACTOR 3.0
#define LEAST_HANG_SECONDS 0.25
#define LIVE_SECONDS 2.0

struct error *subject_open(struct subject *subject)
{
    const struct validate_options *options = subject->options;
    pthread_sigmask(SIG_SETMASK, NULL, &subject->signal_mask);
    TRY(output_rules_open(options, &subject->outputs));
    TRY(runner_new(options->setup, options->user, options->observer, &subject->runner));
    if (options->guard)
        options->guard(subject->runner);
    return target_open(options, &subject->target);
}

void subject_release(struct subject *subject)
{
    FOR_SIDES(side)
        module_pairs_free(&subject->pairs[side]);
    output_rules_free(&subject->outputs);
    target_release(&subject->target);
    runner_free(subject->runner);
}

struct error *round_open(struct subject *subject, const struct observer *observer,
                         struct round *round)
{
    *round = (struct round){subject, observer, .engine = subject->engine,
                            .seconds = subject->options->seconds ?: ORIGINAL_SECONDS};
    TRY(runner_new_inside(subject->runner, &round->runner));
    return subject->options->is_live
               ? NULL
               : runner_start_replay(round->runner, target_heap_slack(&subject->target));
}

void round_release(struct round *round)
{
    FOR_SIDES(side)
        trial_release(&round->trials[side]);
    trial_release(&round->first);
    trial_release(&round->repeat);
    finding_release(&round->finding);
    finding_release(&round->variation);
    map_free(&round->noise.causes);
    command_release(&round->command);
    runner_free(round->runner);
}

struct run_plan round_plan(const struct round *round, enum side side)
{
    return (struct run_plan){side, round->subject->level, round->engine, round->seconds,
                             .uses_copy = round->uses_copies};
}

double round_short_limit(const struct round *round)
{
    return MIN(round->seconds,
               LEAST_HANG_SECONDS + LEAST_HANG_FACTOR * round->trials[BEFORE].run.seconds);
}

/* e9patch's file runs only for its results. That its code is not the traced one is no news. */
static struct error *record_unprobed(const struct round *round, struct record_options options,
                                     struct trial *trial)
{
    static const char *const everything[] = {"*", NULL};
    options.mode = MODE_HIT;
    options.engine = ENGINE_PTRACE;
    options.excludes = (char *const *)everything;
    options.observer = NULL;
    options.maps_no_module = !round->subject->target.is_library;
    TRY(trial_record(round->runner, &options, &round->subject->outputs, trial));
    recording_clear_gaps(trial->run.recording);
    return NULL;
}

/* A copy stands for its file, which lasts for the report. */
static struct error *rename_copy(const struct target *target, enum side side, struct module *module)
{
    free(module->path);
    module->path = strdup(target->real_paths[side]);
    module->identity = target->binaries[side]->identity;
    return module->path ? NULL : error_no_memory();
}

struct error *round_record(struct round *round, struct run_plan plan, struct trial *trial)
{
    const struct subject *subject = round->subject;
    struct record_options options;
    TRY(command_select(&round->command, plan.side, plan.uses_copy, &options));
    options.mode = plan.mode;
    options.engine = plan.engine;
    options.seconds = plan.seconds;
    options.observer = round->observer;
    options.launch.signal_mask = &subject->signal_mask;
    options.launch.has_fixed_addresses = !plan.is_displaced;
    runner_pause_replay(round->runner, plan.is_live);
    bool is_unprobed = plan.side == AFTER && subject->target.real_mappings[AFTER].binary;
    TRY(is_unprobed ? record_unprobed(round, options, trial)
                    : trial_record(round->runner, &options, &subject->outputs, trial));
    struct recording *recording = trial->run.recording;
    /* So that the fallback from BPF is told only once. */
    if (!is_unprobed && subject->level == MODE_HIT && strcmp(recording->engine, "ptrace") == 0)
        round->engine = plan.engine == ENGINE_AUTO ? ENGINE_PTRACE : round->engine;
    return plan.uses_copy && recording->modules.count
               ? rename_copy(&subject->target, plan.side, recording->modules.items)
               : NULL;
}

struct error *round_judge(const struct round *round, const struct trial *original, enum side side,
                          const struct trial *other, struct finding *finding)
{
    struct subject *subject = round->subject;
    const struct recording *recordings[SIDES] = {original->run.recording, other->run.recording};
    TRY(module_pairs_prepare(&subject->pairs[side], recordings, side == AFTER ? subject->map : NULL,
                             subject->options));
    struct comparison comparison = {&subject->pairs[side],
                                    round->compares_totals ? MODE_COUNT : subject->level,
                                    &round->noise,
                                    .is_repeat = side == BEFORE,
                                    .outputs = &subject->outputs,
                                    .observer = round->observer};
    if (side == AFTER && subject->target.real_mappings[AFTER].binary)
        comparison.real_mappings = subject->target.real_mappings;
    return judge(comparison, original, other, finding);
}

static struct error *judge_trials(struct round *round)
{
    return round_judge(round, &round->trials[BEFORE], AFTER, &round->trials[AFTER],
                       &round->finding);
}

/* What needs the graphs of the files themselves, and not those of copies. */
static struct error *prepare_subject(struct round *round)
{
    struct subject *subject = round->subject;
    const struct recording *original = round->trials[BEFORE].run.recording;
    TRY(module_pairs_prepare(&subject->pairs[BEFORE],
                             (const struct recording *[]){original, original}, NULL,
                             subject->options));
    if (subject->has_tried_copies)
        return NULL;
    subject->has_tried_copies = true;
    const struct graph *graphs[SIDES];
    FOR_SIDES(side)
        graphs[side] = round->trials[side].run.recording->modules.items[0].graph;
    struct target *target = &subject->target;
    AUTO_FREE struct layout_copy copy = {0};
    TRY(layout_copy_make((const struct binary *const *)target->binaries, graphs,
                         subject->pairs[AFTER].list.items[0].translation, &copy));
    target->lie_alike = copy.was_needless;
    target->copies_lie_alike = copy.is_complete;
    struct error *error = target_write_copies(target, subject->runner, &copy.image);
    if (error)
        observer_notice(round->observer, "cannot run copies of the files: %s", error->message);
    error_free(error);
    return NULL;
}

/* Tracing slows some code far more than other, such as instrumentation's many system calls. */
static struct error *rule_out_slow_tracing(struct round *round)
{
    CLEANUP(trial_release) struct trial trial = {0};
    struct run_plan plan = round_plan(round, AFTER);
    plan.mode = MODE_HIT;
    plan.is_live = true;
    plan.seconds = MIN(round->seconds, LIVE_SECONDS + round_short_limit(round));
    TRY(round_record(round, plan, &trial));
    round->ends_untraced = !trial.run.timed_out;
    if (!round->ends_untraced || round->subject->options->seconds)
        return NULL;
    round->seconds *= MARGIN_FACTOR;
    TRY(round_record(round, round_plan(round, AFTER), &round->trials[AFTER]));
    return judge_trials(round);
}

static struct error *run_both(struct round *round)
{
    const struct validate_options *options = round->subject->options;
    const struct trial *first = &round->trials[BEFORE];
    TRY(round_record(round, round_plan(round, BEFORE), &round->trials[BEFORE]));
    for (uint32_t index = 0; index < first->files.count; index++)
        if (first->files.items[index] < 0)
            observer_notice(round->observer, "warning: the original did not write %s",
                            options->files[index]);
    if (!options->seconds && !first->run.timed_out)
        round->seconds = MARGIN_SECONDS + MARGIN_FACTOR * first->run.seconds;
    TRY(round_record(round, round_plan(round, AFTER), &round->trials[AFTER]));
    const struct run *second = &round->trials[AFTER].run;
    if (!options->seconds && !second->timed_out)
        round->seconds = MAX(round->seconds, MARGIN_SECONDS + MARGIN_FACTOR * second->seconds);
    return judge_trials(round);
}

/* Whether the runs differ, and the code alone does not show why. */
static bool is_open(const struct finding *finding)
{
    return (finding->symptoms || finding->divergence.exists) &&
           finding->divergence.cause != CAUSE_CODE;
}

static const char *find_short_limit(const struct round *round)
{
    const struct finding *finding = &round->finding;
    if (finding->timed_out[BEFORE])
        return "the original reached the time limit. Raise --timeout, or use --level set, which is "
               "faster";
    if (finding->timed_out[AFTER] && round->ends_untraced)
        return "the rewritten program reached the time limit only while it was traced. Raise "
               "--timeout";
    if (finding->timed_out[AFTER] && finding->divergence.next[AFTER].kind != STEP_BLOCK &&
        round->seconds < LEAST_HANG_FACTOR * round->trials[BEFORE].run.seconds)
        return "the rewritten program reached a time limit that the original came close to. Raise "
               "--timeout";
    return NULL;
}

static struct error *find_other_results(const struct round *round, enum side side,
                                        const struct trial *copy, uint64_t *symptoms)
{
    CLEANUP(finding_release) struct finding finding = {0};
    TRY(compare_results(&round->trials[side], copy, &round->subject->outputs, &finding));
    *symptoms = finding.timed_out[BEFORE] && finding.timed_out[AFTER] ? 0 : finding.symptoms;
    return NULL;
}

/* `symptoms` are those by which the copy's results differ from its file's. */
static struct error *run_copy(struct round *round, enum side side, struct trial *copy,
                              uint64_t *symptoms)
{
    struct run_plan plan = round_plan(round, side);
    plan.uses_copy = true;
    if (round->trials[side].run.timed_out)
        plan.seconds = round_short_limit(round);
    *symptoms = UINT64_MAX;
    if (error_discard(round_record(round, plan, copy)) ||
        !layout_copy_has_blocks_of(copy->run.recording, round->trials[side].run.recording))
        return NULL;
    return find_other_results(round, side, copy, symptoms);
}

static bool covers_as_much(const struct trial *copy, const struct trial *file)
{
    const struct module *ours = copy->run.recording->modules.items,
                        *theirs = file->run.recording->modules.items;
    for (uint32_t block = 0; block < theirs->graph->blocks.count; block++)
        if (state_is_covered(theirs->states[block]) && !state_is_covered(ours->states[block]))
            return false;
    return true;
}

/*
 * Being a copy harms a program that looks for files beside itself, and then both might fail alike.
 * So other results than its file's are allowed to the rewritten copy only where the original's
 * copy shows that a name or an address explains them.
 */
static bool are_copies_faithful(const struct round *round, const struct trial *original,
                                const uint64_t changes[SIDES])
{
    if (!changes[AFTER] || changes[AFTER] == UINT64_MAX)
        return !changes[AFTER];
    if (!changes[BEFORE])
        return round->subject->target.asks_own_path;
    return !(changes[AFTER] & ~changes[BEFORE]) && covers_as_much(original, &round->trials[BEFORE]);
}

static struct error *rule_out_layout(struct round *round)
{
    const struct target *target = &round->subject->target;
    CLEANUP(trial_release) struct trial original = {0}, rewritten = {0};
    uint64_t changes[SIDES] = {UINT64_MAX, UINT64_MAX};
    if (target->copies[AFTER])
        TRY(run_copy(round, BEFORE, &original, &changes[BEFORE]));
    if (!(changes[BEFORE] & (SYMPTOM_BIT(SYMPTOM_OUTPUTS) - 1)))
        TRY(run_copy(round, AFTER, &rewritten, &changes[AFTER]));
    round->uses_copies = are_copies_faithful(round, &original, changes);
    if (round->uses_copies) {
        SWAP(round->first, round->trials[BEFORE]);
        SWAP(round->trials[BEFORE], original);
        SWAP(round->trials[AFTER], rewritten);
        return judge_trials(round);
    }
    if (target->asks_own_path)
        round->may_follow_name =
            (changes[BEFORE] | SYMPTOM_BIT(SYMPTOM_PATH)) & ~SYMPTOM_BIT(SYMPTOM_CRASH);
    return NULL;
}

/* No copy can have the rewritten file's unwind tables, so the code that reads them is noise. */
static struct error *rule_out_unwinders(struct round *round)
{
    CLEANUP(trial_release) struct trial traced = {0};
    const struct recording *trace = round->trials[BEFORE].run.recording;
    if (!round->finding.divergence.exists || !noise_has_unwound(trace))
        return NULL;
    if (!trace->trace) {
        struct run_plan plan = round_plan(round, BEFORE);
        plan.mode = MODE_TRACE;
        plan.seconds = round->subject->options->seconds ?: ORIGINAL_SECONDS;
        TRY(round_record(round, plan, &traced));
        trace = traced.run.recording;
    }
    TRY(noise_learn_unwinders(&round->noise, trace));
    return round->noise.causes.count ? judge_trials(round) : NULL;
}

struct error *round_play(struct round *round)
{
    struct finding *finding = &round->finding;
    TRY(run_both(round));
    if (is_open(finding) && finding->timed_out[AFTER] && !finding->timed_out[BEFORE])
        TRY(rule_out_slow_tracing(round));
    if (is_open(finding) || round->subject->options->inputs)
        TRY(prepare_subject(round));
    if (finding->divergence.cause != CAUSE_CODE && find_short_limit(round)) {
        finding_withdraw(finding, find_short_limit(round));
        return NULL;
    }
    if (is_open(finding))
        TRY(rule_out_layout(round));
    if (is_open(finding))
        TRY(rule_out_unwinders(round));
    if (is_open(finding) && finding->symptoms)
        TRY(round_rule_out_chance(round));
    if (round->subject->level == MODE_TRACE && round->has_seen_chance && !finding->symptoms &&
        !finding->divergence.exists && finding->left_out.count)
        TRY(round_compare_totals(round));
    if (finding->verdict == VALIDATION_SAME && (round->uses_copies || round->has_seen_chance))
        TRY(round_rule_out_state(round));
    if (finding->verdict == VALIDATION_DIFFERS)
        TRY(round_rule_out_detours(round));
    finding->is_of_copies = round->uses_copies;
    return NULL;
}

void round_show_variation(struct round *round)
{
    if (!round->repeat.run.recording || round->finding.reason != round->excuse)
        return;
    SWAP(round->finding, round->variation);
    SWAP(round->trials[AFTER], round->repeat);
    finding_withdraw(&round->finding, round->excuse);
}

void round_note_unreplayed(struct round *round)
{
    struct finding *finding = &round->finding;
    if (finding->verdict != VALIDATION_INCONCLUSIVE || !round->has_seen_chance)
        return;
    finding->may_vary_by_ids = runner_lacks_equal_ids(round->runner);
    finding->may_vary_by_random_device = round->subject->target.uses_random_device;
}
