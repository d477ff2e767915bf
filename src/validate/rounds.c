/* For each input: the original twice, then the rewritten file, then whatever the verdict needs. */
#include "validate/rounds.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "validate/target.h"

/* By default the original has this long, and later runs a margin over what it took. */
#define ORIGINAL_SECONDS 600.0
#define MARGIN_FACTOR 10.0
#define MARGIN_SECONDS 5.0
/* A run that is cut off sooner than this many times the original's time may only be slow. */
#define LEAST_HANG_FACTOR 3.0

#define REASON_TOO_SLOW                                                                            \
    "the original reached the time limit. Raise --timeout, or use --level set, which is faster"

enum {
    /* Two runs that agree can be luck. These follow a difference that the code does not prove. */
    FURTHER_REPEATS = 3,
};

struct rounds {
    const struct validate_options *options;
    const struct map_file *map;
    struct validation *validation;
    struct runner *runner;
    struct target target;
    struct module_pairs pairs[SIDES]; /* of the original with itself, and with the rewritten file */
    /* Of the current input. The finding is that of trials[BEFORE] and trials[AFTER]. */
    struct trial trials[SIDES];
    struct finding finding;
    double seconds;
    const char *copy_name;     /* under which copies of the programs run, or NULL */
    enum engine_choice engine; /* after a fallback to ptrace, that one */
};

static void rounds_free(struct rounds *rounds)
{
    if (rounds->options->guard)
        rounds->options->guard(NULL);
    FOR_SIDES(side) {
        trial_release(&rounds->trials[side]);
        module_pairs_free(&rounds->pairs[side]);
    }
    ARRAY_FREE(rounds->finding.outputs);
    target_release(&rounds->target);
    runner_free(rounds->runner);
}

static struct error *record(struct rounds *rounds, enum side side, bool is_displaced,
                            struct trial *trial)
{
    struct record_options options;
    TRY(target_select(&rounds->target, side, &options));
    options.mode = rounds->validation->level;
    options.seconds = rounds->seconds;
    options.engine = rounds->engine;
    if (rounds->copy_name)
        TRY(target_copy(&rounds->target, side, rounds->copy_name));
    TRY(trial_record(rounds->runner, &options, rounds->options->files, is_displaced, trial));
    if (strcmp(trial->run.recording->engine, "ptrace") == 0)
        rounds->engine = ENGINE_PTRACE;
    if (!rounds->copy_name)
        return NULL;
    /* The report needs a file that lasts. */
    char **path = &trial->run.recording->modules.items[0].path;
    free(*path);
    *path = strdup(rounds->target.real_paths[side]);
    return *path ? NULL : error_no_memory();
}

/* `side` is that of `other`. */
static struct error *compare_with(struct rounds *rounds, enum side side, const struct trial *other,
                                  struct finding *finding)
{
    const struct trial *trials[SIDES] = {&rounds->trials[BEFORE], other};
    const struct recording *recordings[SIDES] = {trials[BEFORE]->run.recording,
                                                 other->run.recording};
    TRY(module_pairs_prepare(&rounds->pairs[side], recordings, side == AFTER ? rounds->map : NULL,
                             rounds->options));
    return judge(trials, &rounds->pairs[side], rounds->validation->level, rounds->options->files,
                 finding);
}

static void swap_trials(struct trial *left, struct trial *right)
{
    struct trial kept = *left;
    *left = *right;
    *right = kept;
}

static void swap_findings(struct finding *left, struct finding *right)
{
    struct finding kept = *left;
    *left = *right;
    *right = kept;
}

static void finding_release(struct finding *finding)
{
    ARRAY_FREE(finding->outputs);
}

/* If the original differs from its first run, that becomes the round's finding. */
static struct error *repeat_original(struct rounds *rounds, bool is_displaced)
{
    CLEANUP(trial_release) struct trial trial = {0};
    CLEANUP(finding_release) struct finding finding = {0};
    TRY(record(rounds, BEFORE, is_displaced, &trial));
    TRY(compare_with(rounds, BEFORE, &trial, &finding));
    /* A path that depends on addresses does not excuse results that do not. */
    if (is_displaced && finding_has_other_results(&rounds->finding) &&
        !finding_has_other_results(&finding)) {
        if (finding.divergence.exists)
            rounds->finding.divergence.doubt = "the original's path depends on its addresses";
        return NULL;
    }
    const char *reason =
        is_displaced
            ? "the original differs from itself at other addresses, and the rewrite has moved them"
            : REASON_NONDETERMINISTIC;
    if (judge_repeat(&finding, trial.run.timed_out ? REASON_TOO_SLOW : reason)) {
        swap_trials(&trial, &rounds->trials[AFTER]);
        swap_findings(&finding, &rounds->finding);
    }
    return NULL;
}

static bool has_moved_addresses(const struct rounds *rounds)
{
    const struct graph *graphs[SIDES];
    FOR_SIDES(side)
        graphs[side] = rounds->trials[side].run.recording->modules.items[0].graph;
    return rounds->pairs[AFTER].list.items[0].translation->means != MEANS_ADDRESSES ||
           graphs[BEFORE]->base != graphs[AFTER]->base || graphs[BEFORE]->end != graphs[AFTER]->end;
}

static void withdraw_verdict(struct finding *finding, const char *reason)
{
    finding->verdict = VALIDATION_INCONCLUSIVE;
    finding->reason = reason;
}

static void check_for_untraced_code(struct finding *finding)
{
    if (!record_missed_code(finding->recordings[BEFORE]) &&
        !record_missed_code(finding->recordings[AFTER]))
        return;
    finding->divergence = (struct divergence){0};
    if (!finding_has_other_results(finding))
        withdraw_verdict(finding, "the probed code is not what ran, as when the program maps other "
                                  "code over its own");
}

/* Looks for other explanations of what the comparison found. */
static struct error *confirm(struct rounds *rounds)
{
    struct finding *finding = &rounds->finding;
    if (finding->divergence.cause == CAUSE_CODE)
        return NULL;
    check_for_untraced_code(finding);
    if (finding->timed_out[AFTER] &&
        rounds->seconds < LEAST_HANG_FACTOR * rounds->trials[BEFORE].run.seconds &&
        finding->divergence.next[AFTER].kind != STEP_BLOCK)
        withdraw_verdict(finding, "the rewritten program reached a time limit that the original "
                                  "came close to. Raise --timeout");
    for (unsigned left = FURTHER_REPEATS; left && finding->verdict == VALIDATION_DIFFERS; left--)
        TRY(repeat_original(rounds, false));
    return NULL;
}

static struct error *run_and_compare(struct rounds *rounds)
{
    struct finding *finding = &rounds->finding;
    struct trial *first = &rounds->trials[BEFORE];
    finding->is_repeat = false;
    rounds->seconds = rounds->options->seconds ?: ORIGINAL_SECONDS;
    TRY(record(rounds, BEFORE, false, first));
    for (uint32_t index = 0; index < first->files.count; index++)
        if (first->files.items[index] < 0)
            observer_notice(rounds->options->observer, "warning: the original did not write %s",
                            rounds->options->files[index]);
    if (first->run.timed_out) {
        TRY(compare_with(rounds, BEFORE, first, finding));
        finding->is_repeat = true;
        finding->timed_out[AFTER] = false;
        withdraw_verdict(finding, REASON_TOO_SLOW);
    } else {
        if (!rounds->options->seconds)
            rounds->seconds = MARGIN_SECONDS + MARGIN_FACTOR * first->run.seconds;
        TRY(repeat_original(rounds, false));
    }
    if (finding->is_repeat)
        return tally_checked(&rounds->pairs[BEFORE], finding, rounds->validation);
    TRY(record(rounds, AFTER, false, &rounds->trials[AFTER]));
    TRY(compare_with(rounds, AFTER, &rounds->trials[AFTER], finding));
    TRY(tally_checked(&rounds->pairs[AFTER], finding, rounds->validation));
    return confirm(rounds);
}

/*
 * The one condition that links cannot make equal is /proc/self/exe. If a copy of the original takes
 * another path to the same results, both sides are compared anew as copies in one place.
 */
static struct error *rule_out_own_path(struct rounds *rounds)
{
    CLEANUP(trial_release) struct trial trial = {0};
    CLEANUP(finding_release) struct finding moved = {0};
    struct finding *finding = &rounds->finding;
    rounds->copy_name = path_file_name(rounds->target.real_paths[AFTER]);
    bool has_run = !error_discard(record(rounds, BEFORE, false, &trial));
    rounds->copy_name = NULL;
    if (has_run)
        TRY(compare_with(rounds, BEFORE, &trial, &moved));
    if (!has_run || finding_has_other_results(&moved)) {
        if (target_names_own_path(&rounds->target) && !finding->failure.signal)
            withdraw_verdict(finding,
                             "the original may depend on its file's name or folder. Record "
                             "each file under one name, and validate the recordings");
        return NULL;
    }
    if (!moved.divergence.exists)
        return NULL;
    rounds->validation->compared_blocks -= finding->compared_blocks;
    rounds->copy_name = path_file_name(rounds->target.real_paths[BEFORE]);
    return run_and_compare(rounds);
}

static bool has_unproven_difference(const struct finding *finding)
{
    return finding->verdict == VALIDATION_DIFFERS && finding->divergence.cause != CAUSE_CODE;
}

static struct error *play_round(struct rounds *rounds)
{
    const struct target *target = &rounds->target;
    rounds->copy_name = NULL;
    TRY(run_and_compare(rounds));
    if (has_unproven_difference(&rounds->finding) && !target->is_library &&
        strcmp(target->real_paths[BEFORE], target->real_paths[AFTER]) != 0)
        TRY(rule_out_own_path(rounds));
    if (has_unproven_difference(&rounds->finding) && has_moved_addresses(rounds))
        TRY(repeat_original(rounds, true));
    return NULL;
}

/* Hands the round's finding and its runs to the validation, unless that has one as bad. */
static void keep_worst(struct rounds *rounds, const char *input)
{
    struct validation *validation = rounds->validation;
    if (validation->finding.recordings[BEFORE] &&
        validation->finding.verdict >= rounds->finding.verdict)
        return;
    validation->input = input;
    swap_findings(&validation->finding, &rounds->finding);
    FOR_SIDES(side)
        swap_trials(&validation->trials[side], &rounds->trials[side]);
}

static struct error *play_input(struct rounds *rounds, struct input_verdict *input)
{
    bool is_named;
    TRY(target_set_input(&rounds->target, input->path, &is_named));
    AUTO_CLOSE int file = open(input->path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_errno("cannot open %s", input->path);
    if (!is_named)
        TRY(runner_take_input(rounds->runner, file));
    TRY(play_round(rounds));
    input->verdict = rounds->finding.verdict;
    input->reason = rounds->finding.reason;
    keep_worst(rounds, input->path);
    return NULL;
}

struct error *validate_by_running(const struct validate_options *options,
                                  const struct map_file *map, struct validation *validation)
{
    CLEANUP(rounds_free)
    struct rounds rounds = {options, map, .validation = validation, .engine = options->engine};
    validation->level = options->has_level ? options->level : MODE_TRACE;
    validation->was_repeated = true;
    TRY(runner_new(options->setup, options->user, options->observer, &rounds.runner));
    if (options->guard)
        options->guard(rounds.runner);
    TRY(target_open(options, rounds.runner, &rounds.target));
    if (!options->inputs) {
        bool is_named;
        TRY(target_set_input(&rounds.target, NULL, &is_named));
        TRY(runner_take_input(rounds.runner, STDIN_FILENO));
        TRY(play_round(&rounds));
        keep_worst(&rounds, NULL);
        return NULL;
    }
    TRY(validation_list_inputs(validation, options->inputs));
    for (uint32_t index = 0; index < validation->inputs.count; index++) {
        TRY(play_input(&rounds, &validation->inputs.items[index]));
        observer_progress(options->observer, "validating", index + 1, validation->inputs.count);
    }
    return NULL;
}
