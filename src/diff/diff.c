/* A diff from start to end: its steps are in steps.h, its notes and its order here. */
#include "diff/diff.h"

#include "diff/steps.h"

static struct error *study_input(struct diff *diff, const struct diff_input *input)
{
    for (uint32_t run = 0; run < input->count; run++) {
        const struct recording *recording = input->recordings[run];
        diff->has_counts = diff->has_counts && recording->mode != MODE_HIT;
        diff->is_complete = diff->is_complete && recording_is_complete(recording);
        ARRAY_FOR(gap, recording->gaps)
            TRY(string_array_format(&diff->notes, "%s is incomplete: %s", input->names[run],
                                    gap->description));
    }
    return NULL;
}

/* What a filter left out of just one side hides changes without a trace. */
static bool is_filtered_differently(const struct diff_module *module)
{
    for (uint32_t block = 0; block < module->modules[AFTER]->graph->blocks.count; block++) {
        uint32_t partner = module->match->blocks[AFTER][block];
        if (pairing_is_mutual(module->match->pairings[AFTER][block]) &&
            (module->modules[AFTER]->states[block] == STATE_EXCLUDED) !=
                (module->modules[BEFORE]->states[partner] == STATE_EXCLUDED))
            return true;
    }
    return false;
}

static struct error *note_limits(struct diff *diff, const struct diff_module *module)
{
    if (!module->match)
        return NULL;
    const char *path = module->modules[AFTER]->path;
    if (is_filtered_differently(module))
        TRY(string_array_format(&diff->notes,
                                "blocks of %s that a filter excluded on one side are not compared",
                                path));
    if (module->is_same_build || source_filter_applies(diff->sources.filter))
        return NULL;
    uint64_t blocks = 0, unpaired = 0;
    FOR_SIDES(side) {
        blocks += module->modules[side]->graph->blocks.count;
        for (uint32_t block = 0; block < module->modules[side]->graph->blocks.count; block++)
            unpaired += module->match->pairings[side][block] == PAIRING_NONE;
    }
    if (unpaired <= blocks / 2)
        return NULL;
    return string_array_format(
        &diff->notes,
        "most blocks of %s have no partner in %s: these are other programs, or "
        "were built with other compilers or options",
        path, module->modules[BEFORE]->path);
}

static struct error *note_uncompared_files(struct diff *diff)
{
    const char *first = NULL;
    uint32_t count = 0;
    ARRAY_FOR(file, diff->files)
        if (file->may_have_new_lines && !count++)
            first = diff_file_path(file);
    diff->misses_new_lines = count;
    if (!count || !diff->sides[BEFORE].has_lines)
        return NULL;
    return string_array_format(
        &diff->notes,
        "%u source file%s compared by blocks, not lines, such as %s: it was missing, "
        "or edited after the build, when a side was recorded",
        count, count == 1 ? " is" : "s are", first);
}

/* A recording cannot notice every edit. Two texts of one build are a hint, but no proof. */
static struct error *note_idle_edit(struct diff *diff)
{
    ARRAY_FOR(file, diff->files) {
        const struct file_version *before = file->versions[BEFORE], *after = file->versions[AFTER];
        if (diff->is_one_build && file->is_chosen && before && before->text && after &&
            after->text && !source_lines_equal(&before->text->lines, &after->text->lines))
            return string_array_format(
                &diff->notes,
                "the sides are one build, but %s differs: it was not rebuilt, or "
                "the edit changes no code",
                after->path);
    }
    return NULL;
}

static struct error *note_stale_files(struct diff *diff, enum side side)
{
    const char *first = NULL;
    uint32_t count = 0;
    ARRAY_FOR(version, diff->sides[side].versions)
        if (version->is_in_doubt && diff->files.items[version->file].is_chosen && !count++)
            first = version->path;
    if (!count)
        return NULL;
    return string_array_format(
        &diff->notes,
        "%s has %u source file%s edited but not rebuilt, such as %s: the diff "
        "shows the build, not the edit",
        diff->inputs[side].names[0], count, count == 1 ? " that was" : "s that were", first);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *first = left, *second = right;
    return COMPARE(first->kind, second->kind)
               ?: COMPARE(first->blocks[AFTER], second->blocks[AFTER])
                      ?: COMPARE(first->blocks[BEFORE], second->blocks[BEFORE]);
}

static int compare_importance(const void *left, const void *right)
{
    const struct changed_function *first = left, *second = right;
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        if (first->counts[kind] != second->counts[kind])
            return COMPARE(second->counts[kind], first->counts[kind]);
    return COMPARE(first->module, second->module)
               ?: COMPARE(first->functions[AFTER], second->functions[AFTER])
                      ?: COMPARE(first->functions[BEFORE], second->functions[BEFORE]);
}

struct error *diff_recordings(const struct diff_input inputs[SIDES],
                              const struct source_options *sources, struct diff **result)
{
    AUTO(diff) diff = NULL;
    TRY(ALLOCATE(diff, 1));
    diff->sources = *sources;
    diff->has_counts = diff->is_complete = diff->is_one_build = true;
    FOR_SIDES(side) {
        diff->inputs[side] = inputs[side];
        TRY(study_input(diff, &inputs[side]));
    }
    TRY(diff_pair_modules(diff));
    ARRAY_FOR(module, diff->modules)
        diff->is_one_build &= module->is_same_build;
    TRY(diff_pair_files(diff));
    TRY(diff_find_vanished(diff));
    TRY(diff_find_line_changes(diff));
    for (uint32_t module = 0; module < diff->modules.count; module++) {
        TRY(diff_find_changes(diff, module));
        TRY(note_limits(diff, &diff->modules.items[module]));
    }
    TRY(note_uncompared_files(diff));
    FOR_SIDES(side)
        TRY(note_stale_files(diff, side));
    TRY(note_idle_edit(diff));
    ARRAY_FOR(function, diff->functions)
        ARRAY_SORT(function->changes, compare_changes);
    ARRAY_SORT(diff->functions, compare_importance);
    *result = TAKE(diff);
    return NULL;
}

bool diff_has_changes(const struct diff *diff)
{
    for (enum change_kind kind = 0; kind < CHANGE_FLAKY; kind++)
        if (diff->counts[kind] || diff->line_counts[kind])
            return true;
    return false;
}

static void free_lines(struct diff *diff)
{
    FOR_SIDES(side) {
        ARRAY_FOR(version, diff->sides[side].versions)
            ARRAY_FREE(version->lines);
        ARRAY_FREE(diff->sides[side].versions);
        name_set_free(&diff->sides[side].paths);
        name_set_free(&diff->sides[side].names);
    }
    ARRAY_FOR(file, diff->files)
        line_pairs_free(&file->pairs);
    ARRAY_FOR(passage, diff->passages)
        ARRAY_FREE(passage->changes);
    ARRAY_FREE(diff->files);
    ARRAY_FREE(diff->passages);
}

void diff_free(struct diff *diff)
{
    if (!diff)
        return;
    ARRAY_FOR(module, diff->modules) {
        FOR_SIDES(side) {
            ARRAY_FREE(module->runs[side]);
            common_cut_free(&module->cuts[side]);
        }
        match_free(module->match);
    }
    ARRAY_FOR(function, diff->functions)
        ARRAY_FREE(function->changes);
    free_lines(diff);
    ARRAY_FREE(diff->modules);
    ARRAY_FREE(diff->functions);
    string_array_free(&diff->notes);
    free(diff);
}
