/* Runs a command for a cross-check: under probes, under a witness, and again to test for chance. */
#include <limits.h>
#include <stdio.h>

#include "crosscheck/crosscheck.h"
#include "crosscheck/perf_record.h"
#include "hwtrace/step.h"

/* A program that tosses one coin passes for deterministic once in 2^9 times. */
enum {
    PROBE_REPEATS = 8
};

struct experiment {
    const struct runner *runner;
    struct record_options options;
    enum witness_source source;
};

bool witness_hardware_exists(enum witness_source source)
{
    return access(source == SOURCE_BTS ? "/sys/bus/event_source/devices/intel_bts"
                                       : "/sys/bus/event_source/devices/intel_pt",
                  F_OK) == 0;
}

static enum witness_source best_source(void)
{
    if (witness_hardware_exists(SOURCE_PT))
        return SOURCE_PT;
    return witness_hardware_exists(SOURCE_BTS) ? SOURCE_BTS : SOURCE_STEP;
}

static struct error *witness_with_perf(const struct experiment *experiment,
                                       const struct record_options *command,
                                       struct crosscheck *check)
{
    static const char *const events[] = {[SOURCE_PT] = "intel_pt/noretcomp/u",
                                         [SOURCE_PT_COMPRESSED] = "intel_pt//u",
                                         [SOURCE_BTS] = "intel_bts//u"};
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/perf.data", runner_folder(experiment->runner));
    struct decode_options options = {.input = path, .observer = experiment->options.observer};
    check->witnessed->has_wait_status = true;
    struct error *error =
        perf_record(command, events[experiment->source], experiment->source == SOURCE_BTS, path,
                    &check->witnessed->wait_status)
            ?: decode_into(&options, check->witnessed, &check->witness);
    unlink(path);
    return error;
}

static struct error *run_witness(const struct experiment *experiment, struct run *run,
                                 struct crosscheck *check)
{
    TRY(run_prepare(experiment->runner, run));
    struct record_options options = run_options(experiment->runner, run, &experiment->options);
    return experiment->source == SOURCE_STEP
               ? step_into(&options, recording_count_covered(check->probes), check->witnessed,
                           &check->witness)
               : witness_with_perf(experiment, &options, check);
}

/* One run under probes and one under the witness. `is_alike` is about what the command did. */
static struct error *run_pair(const struct experiment *experiment, struct crosscheck **result,
                              bool *is_alike)
{
    CLEANUP(run_release) struct run probed = {0}, witnessed = {0};
    AUTO(crosscheck) check = NULL;
    TRY(run_record(experiment->runner, &experiment->options, &probed));
    TRY(crosscheck_new(TAKE(probed.recording), &check));
    TRY(run_witness(experiment, &witnessed, check));
    TRY(crosscheck_compare(check));
    uint64_t offset;
    TRY(files_compare(probed.streams[STDOUT_FILENO], witnessed.streams[STDOUT_FILENO], &offset));
    *is_alike =
        offset == FILES_ARE_EQUAL && (!check->witnessed->has_wait_status ||
                                      check->witnessed->wait_status == check->probes->wait_status);
    *result = TAKE(check);
    return NULL;
}

struct error *crosscheck_once(const struct runner *runner, const struct record_options *options,
                              enum witness_source source, struct crosscheck **result)
{
    bool is_alike;
    return run_pair(&(struct experiment){runner, *options, source}, result, &is_alike);
}

static bool module_covers_alike(const struct module *left, const struct module *right)
{
    if (left->graph->blocks.count != right->graph->blocks.count)
        return false;
    for (uint32_t id = 0; id < left->graph->blocks.count; id++)
        if (state_is_covered(left->states[id]) != state_is_covered(right->states[id]))
            return false;
    return true;
}

static bool cover_alike(const struct recording *left, const struct recording *right)
{
    uint32_t alike = 0;
    ARRAY_FOR(ours, left->modules)
        ARRAY_FOR(theirs, right->modules)
            alike += !identity_compare(&ours->identity, &theirs->identity) &&
                     module_covers_alike(ours, theirs);
    return alike == left->modules.count && alike == right->modules.count;
}

/* What makes a program take other paths on the two sides, every time. NULL if there is nothing. */
static const char *find_disturbance(const struct experiment *experiment,
                                    const struct witness *witness)
{
    if (witness->has_threads)
        return "the command has threads, which may meet differently at the witness's speed";
    if (witness->has_timer_signals)
        return "a timer's signal arrived, which depends on the witness's speed";
    if (witness->sets_trap_action)
        return "the command sets an action for SIGTRAP, which cannot stay blocked while it is "
               "stepped";
    if (runner_has_seen_tracing(experiment->runner))
        return "the command reads its own mappings or state in /proc, where the probes and the "
               "witness show";
    return NULL;
}

/* Blocks that one side missed prove nothing unless each side gives the same result every time. */
static struct error *rule_out_chance(const struct experiment *experiment, struct crosscheck *check,
                                     bool is_alike)
{
    static const char advice[] =
        "so the command is not deterministic. --setup can reset what it depends on";
    const char *disturbance = find_disturbance(experiment, &check->witness);
    if (disturbance)
        return crosscheck_add_doubt(check, "%s", disturbance);
    observer_notice(
        experiment->options.observer,
        "the two runs differ; running the command again, up to %d times, to rule out chance",
        PROBE_REPEATS + 1);
    for (unsigned repeat = 1; repeat < PROBE_REPEATS; repeat++) {
        CLEANUP(run_release) struct run run = {0};
        TRY(run_record(experiment->runner, &experiment->options, &run));
        if (!cover_alike(check->probes, run.recording))
            return crosscheck_add_doubt(check, "two runs under probes covered different blocks, %s",
                                        advice);
    }
    if (!is_alike)
        return crosscheck_add_doubt(
            check, "the command's output or exit status was not the same under the witness");
    AUTO(crosscheck) again = NULL;
    TRY(run_pair(experiment, &again, &is_alike));
    if (!cover_alike(check->probes, again->probes) ||
        !cover_alike(check->witnessed, again->witnessed))
        return crosscheck_add_doubt(check, "a second pair of runs covered different blocks, %s",
                                    advice);
    return NULL;
}

struct error *crosscheck_command(const struct runner *runner, const struct record_options *options,
                                 enum witness_source source, struct crosscheck **result)
{
    struct experiment experiment = {runner, *options,
                                    source == SOURCE_AUTO ? best_source() : source};
    AUTO(crosscheck) check = NULL;
    bool is_alike = false;
    struct error *error = run_pair(&experiment, &check, &is_alike);
    if (error && source == SOURCE_AUTO && experiment.source != SOURCE_STEP) {
        observer_notice(options->observer, "%s. Single-stepping instead", error->message);
        error_free(error);
        experiment.source = SOURCE_STEP;
        error = run_pair(&experiment, &check, &is_alike);
    }
    if (error && experiment.source != SOURCE_STEP && !witness_hardware_exists(experiment.source))
        return error_wrap(
            error, "the kernel offers no such hardware (--source step works on any processor)");
    if (error && experiment.source != SOURCE_STEP)
        return error_wrap(error, "cannot use this witness (--source step works on any processor)");
    TRY(error);
    /* Code that the analysis lacks is a fault whatever the other run did. */
    if (crosscheck_verdict(check) == CROSSCHECK_DIFFERS && !check->witness.surprises.count)
        TRY(rule_out_chance(&experiment, check, is_alike));
    if (crosscheck_verdict(check) == CROSSCHECK_SAME && !is_alike)
        observer_notice(options->observer,
                        "the same blocks ran, but the command's output or exit status differed. "
                        "Unless that varies by itself, the probes or the witness disturbed it");
    if ((!is_alike || (check->doubts.count && check->discrepancies.count)) &&
        runner_lacks_equal_ids(runner))
        observer_notice(options->observer, ADVICE_ON_IDS);
    *result = TAKE(check);
    return NULL;
}
