/* From what two runs did to a verdict. */
#include "store/load.h"
#include "validate/comparison.h"

/* The last block of a process that was outside the traced code when it died. */
static struct error *find_last_block(const struct recording *recording, uint32_t process,
                                     struct failure *failure)
{
    AUTO_FREE bool *is_of_process = NULL;
    AUTO(trace_cursor) cursor = NULL;
    TRY(ALLOCATE(is_of_process, trace_thread_count(recording)));
    TRY(trace_cursor_open("a recording", recording, ALL_THREADS, &cursor));
    for (;;) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            return NULL;
        if (event->kind == EVENT_THREAD_START)
            is_of_process[event->thread] = event->process == process;
        if (event->kind == EVENT_BLOCK && is_of_process[event->thread]) {
            failure->module = event->module;
            failure->block = event->block;
        }
    }
}

static bool has_crash(const struct recording *recording, const struct crash *wanted)
{
    ARRAY_FOR(crash, recording->crashes)
        if (crash->process == wanted->process && crash->signal == wanted->signal)
            return true;
    return false;
}

/* Of the crashes that the original does not share, one inside the traced code tells most. */
static struct error *find_failure(const struct comparison *comparison, struct failure *failure)
{
    const struct recording *recording = comparison->recordings[AFTER];
    const struct crash *chosen = NULL;
    ARRAY_FOR(crash, recording->crashes)
        if (!has_crash(comparison->recordings[BEFORE], crash) &&
            (!chosen || (chosen->module == NO_ID && crash->module != NO_ID)))
            chosen = crash;
    if (!chosen)
        return NULL;
    *failure =
        (struct failure){chosen->signal, chosen->module, NO_ID, NO_ID, NO_ID, chosen->address};
    if (chosen->module != NO_ID)
        failure->block =
            graph_block_containing(recording->modules.items[chosen->module].graph, chosen->address);
    else if (recording->trace)
        TRY(find_last_block(recording, chosen->process, failure));
    if (failure->block != NO_ID) {
        const struct module_pairs *pairs = comparison->pairs;
        const struct module_pair *pair = &pairs->list.items[pairs->of_rewritten[failure->module]];
        failure->origin_module = pair->modules[BEFORE];
        failure->origin = pair->translation->translated_blocks[failure->block].origin;
    }
    return NULL;
}

static bool ran_anything(const struct recording *recording)
{
    ARRAY_FOR(module, recording->modules)
        for (uint32_t block = 0; block < module->graph->blocks.count; block++)
            if (state_is_covered(module->states[block]))
                return true;
    return false;
}

static bool ran_unexplained(const struct comparison *comparison)
{
    ARRAY_FOR(pair, comparison->pairs->list) {
        const struct module *module = comparison_module(comparison, pair, AFTER);
        for (uint32_t block = 0; block < module->graph->blocks.count; block++)
            if (state_is_covered(module->states[block]) &&
                translated_is_unmapped(&pair->translation->translated_blocks[block]))
                return true;
    }
    return false;
}

static const char *find_difference(const struct finding *finding)
{
    if (finding->timed_out[AFTER])
        return "the rewritten program hangs";
    if (finding->failure.signal)
        return "the rewritten program crashes";
    if (finding->statuses_differ)
        return "the exit status differs";
    if (finding->outputs.count)
        return "the output differs";
    if (finding->divergence.exists && !finding->divergence.doubt &&
        ran_anything(finding->recordings[AFTER]))
        return "the rewritten program takes another path";
    return NULL;
}

static const char *find_doubt(const struct comparison *comparison, const struct finding *finding)
{
    if (!ran_anything(comparison->recordings[BEFORE]))
        return "none of the original's code ran";
    if (!ran_anything(comparison->recordings[AFTER]))
        return "none of the rewritten code was seen to run";
    if (finding->divergence.exists)
        return finding->divergence.doubt;
    FOR_SIDES(side)
        if (!recording_is_complete(comparison->recordings[side]))
            return "a recording is incomplete";
    if (ran_unexplained(comparison))
        return "code ran that no known kind of rewrite explains";
    return NULL;
}

struct error *judge(const struct trial *const trials[SIDES], const struct module_pairs *pairs,
                    enum mode level, char *const *files, struct finding *finding)
{
    struct comparison comparison = {.pairs = pairs, .level = level};
    ARRAY_FREE(finding->outputs);
    *finding = (struct finding){0};
    FOR_SIDES(side) {
        finding->recordings[side] = comparison.recordings[side] = trials[side]->run.recording;
        finding->timed_out[side] = trials[side]->run.timed_out;
    }
    TRY(compare_outputs(trials, files, finding));
    TRY((level == MODE_TRACE ? compare_order : compare_counts)(&comparison, finding));
    TRY(find_failure(&comparison, &finding->failure));
    if ((finding->reason = find_difference(finding)))
        finding->verdict = VALIDATION_DIFFERS;
    else if ((finding->reason = find_doubt(&comparison, finding)))
        finding->verdict = VALIDATION_INCONCLUSIVE;
    return NULL;
}

bool judge_repeat(struct finding *finding, const char *reason)
{
    const struct divergence *divergence = &finding->divergence;
    bool has_lost_events = false;
    FOR_SIDES(side)
        has_lost_events |= !recording_is_complete(finding->recordings[side]);
    if (finding->verdict != VALIDATION_DIFFERS && (!divergence->exists || has_lost_events))
        return false;
    finding->verdict = VALIDATION_INCONCLUSIVE;
    finding->reason = reason;
    finding->is_repeat = true;
    return true;
}
