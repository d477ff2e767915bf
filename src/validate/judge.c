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
        if (failure->block >= pair->translation->block_counts[AFTER])
            return NULL;
        failure->origin_module = pair->modules[BEFORE];
        failure->origin = pair->translation->translated_blocks[failure->block].origin;
    }
    return NULL;
}

/* Other unexplained code has come back to where it left, or the paths would have parted. */
static bool ran_guess(const struct comparison *comparison)
{
    ARRAY_FOR(pair, comparison->pairs->list) {
        const struct module *module = comparison_module(comparison, pair, AFTER);
        for (uint32_t block = 0; block < pair->translation->block_counts[AFTER]; block++)
            if (state_is_covered(module->states[block]) &&
                pair->translation->translated_blocks[block].is_guess)
                return true;
    }
    return false;
}

const char *symptoms_describe(uint64_t symptoms)
{
    if (symptoms & SYMPTOM_BIT(SYMPTOM_HANG))
        return "the rewritten program hangs";
    if (symptoms & SYMPTOM_BIT(SYMPTOM_CRASH))
        return "the rewritten program crashes";
    if (symptoms & SYMPTOM_BIT(SYMPTOM_STATUS))
        return "the exit status differs";
    return symptoms >> SYMPTOM_OUTPUTS ? "the output differs"
                                       : "the rewritten program takes another path";
}

static bool is_at_edit(const struct comparison *comparison, const struct divergence *divergence)
{
    if (!divergence->common_count)
        return false;
    const struct common_block *last = &divergence->common[divergence->common_count - 1];
    const struct translation *translation =
        comparison->pairs->list.items[last->modules[BEFORE]].translation;
    return last->blocks[AFTER] < translation->block_counts[AFTER] &&
           translated_is_changed(&translation->translated_blocks[last->blocks[AFTER]]);
}

static bool has_missed_code(const struct comparison *comparison)
{
    return record_missed_code(comparison->recordings[BEFORE]) ||
           (!comparison->real_mappings && record_missed_code(comparison->recordings[AFTER]));
}

static const char *find_doubt(const struct comparison *comparison, const struct finding *finding)
{
    if (has_missed_code(comparison))
        return "the probed code is not what ran, as when the program maps other code over its own";
    if (!recording_count_covered(comparison->recordings[BEFORE]))
        return "none of the original's code ran";
    if (!finding->was_read && !recording_count_covered(comparison->recordings[AFTER]))
        return "none of the rewritten code was seen to run";
    if (finding->divergence.exists)
        return finding->divergence.doubt;
    FOR_SIDES(side)
        if (!recording_is_complete(comparison->recordings[side]))
            return "a recording is incomplete";
    if (finding->has_guessed || ran_guess(comparison))
        return "code ran that no known kind of rewrite explains";
    if (finding->has_unchecked_edit)
        return "a block with other instructions ran where the path varies by itself, so its effect "
               "is not known";
    return NULL;
}

struct error *comparison_leave_out(const struct comparison *comparison, uint32_t module,
                                   uint32_t block, struct finding *finding, bool *is_noise)
{
    const struct graph *graph = comparison->recordings[BEFORE]->modules.items[module].graph;
    uint32_t function = graph->blocks.items[block].function;
    uint32_t cause = map_get(&comparison->noise->causes, noise_key(module, function));
    *is_noise = cause != NO_ID || comparison->is_repeat;
    if (!*is_noise)
        return NULL;
    ARRAY_FOR(noisy, finding->left_out)
        if (noisy->module == module && noisy->function == function)
            return NULL;
    return ARRAY_PUSH(
        finding->left_out,
        (struct noisy_function){module, function, cause == NO_ID ? NOISE_CHANCE : cause});
}

void finding_release(struct finding *finding)
{
    ARRAY_FREE(finding->outputs);
    ARRAY_FREE(finding->left_out);
    *finding = (struct finding){0};
}

struct error *judge(struct comparison comparison, const struct trial *original,
                    const struct trial *other, struct finding *finding)
{
    finding_release(finding);
    finding->is_repeat = comparison.is_repeat;
    finding->recordings[BEFORE] = comparison.recordings[BEFORE] = original->run.recording;
    finding->recordings[AFTER] = comparison.recordings[AFTER] = other->run.recording;
    TRY(compare_results(original, other, comparison.outputs, finding));
    if (comparison.real_mappings)
        TRY(compare_trampolines(&comparison, finding));
    else
        TRY((comparison.level == MODE_TRACE ? compare_order : compare_counts)(&comparison,
                                                                              finding));
    finding->divergence.is_at_edit = is_at_edit(&comparison, &finding->divergence);
    TRY(find_failure(&comparison, &finding->failure));
    if (has_missed_code(&comparison) && finding->divergence.cause != CAUSE_CODE)
        finding->divergence = (struct divergence){0};
    if (finding->failure.signal && !finding->timed_out[AFTER])
        finding->symptoms |= SYMPTOM_BIT(SYMPTOM_CRASH);
    if (finding->divergence.exists && !finding->divergence.doubt &&
        (finding->was_read || recording_count_covered(finding->recordings[AFTER])))
        finding->symptoms |= SYMPTOM_BIT(SYMPTOM_PATH);
    finding->reason =
        finding->symptoms ? symptoms_describe(finding->symptoms) : find_doubt(&comparison, finding);
    if (finding->reason)
        finding->verdict = finding->symptoms ? VALIDATION_DIFFERS : VALIDATION_INCONCLUSIVE;
    return NULL;
}
