/* Gathers the modules of each side's recordings, with their runs and their partners. */
#include "match/modules.h"

#include "diff/steps.h"

static const struct module *find_run(const struct recording *recording, const struct module *module)
{
    ARRAY_FOR(each, recording->modules)
        if (modules_are_same_build(each, module))
            return each;
    return NULL;
}

/* Two runs that share no build, or have other builds under one name, are not runs of one thing. */
static bool are_other_builds(const struct recording *first, const struct recording *second)
{
    bool shares_module = !first->modules.count || !second->modules.count;
    ARRAY_FOR(module, first->modules) {
        if (find_run(second, module)) {
            shares_module = true;
            continue;
        }
        ARRAY_FOR(other, second->modules)
            if (modules_have_same_name(module, other) && !find_run(first, other))
                return true;
    }
    return !shares_module;
}

static struct error *list_modules(const struct diff_input *input, module_list *list)
{
    for (uint32_t run = 0; run < input->count; run++) {
        if (are_other_builds(input->recordings[0], input->recordings[run]))
            return error_new(ERROR_INVALID,
                             "%s and %s are on the same side, but are recordings of different "
                             "builds. Give each side the runs of one build",
                             input->names[0], input->names[run]);
        ARRAY_FOR(module, input->recordings[run]->modules) {
            bool is_known = false;
            ARRAY_FOR(known, *list)
                is_known = is_known || modules_are_same_build(*known, module);
            if (!is_known)
                TRY(ARRAY_PUSH(*list, module));
        }
    }
    return NULL;
}

/* Finds the runs of the sides from `first` to `last`, which are of one build. */
static struct error *find_runs(const struct diff *diff, struct diff_module *module, enum side first,
                               enum side last)
{
    if (!module->modules[first])
        return NULL;
    AUTO_FREE ARRAY(const struct recording *) recordings = {0};
    for (enum side side = first; side <= last; side++)
        for (uint32_t run = 0; run < diff->inputs[side].count; run++)
            TRY(ARRAY_PUSH(recordings, diff->inputs[side].recordings[run]));
    AUTO_FREE const struct module **runs = NULL;
    TRY(ALLOCATE(runs, recordings.count));
    TRY(recordings_recut(recordings.items, recordings.count, &module->modules[first]->identity,
                         &module->cuts[first], runs));
    const struct module **next = runs;
    for (enum side side = first; side <= last; side++) {
        module->modules[side] = NULL;
        for (uint32_t run = 0; run < diff->inputs[side].count; run++, next++) {
            TRY(ARRAY_PUSH(module->runs[side], *next));
            module->modules[side] = module->modules[side] ?: *next;
        }
    }
    return NULL;
}

static struct error *add_module(struct diff *diff, const struct module *before,
                                const struct module *after)
{
    TRY(ARRAY_PUSH(diff->modules,
                   (struct diff_module){
                       .modules = {before, after},
                       .is_same_build = before && after && modules_are_same_build(before, after),
                   }));
    struct diff_module *added = &diff->modules.items[diff->modules.count - 1];
    if (added->is_same_build)
        return find_runs(diff, added, BEFORE, AFTER);
    TRY(find_runs(diff, added, BEFORE, BEFORE));
    return find_runs(diff, added, AFTER, AFTER);
}

struct error *diff_pair_modules(struct diff *diff)
{
    AUTO_FREE module_list before = {0};
    AUTO_FREE module_list after = {0};
    AUTO_FREE matched_modules_array matches = {0};
    TRY(list_modules(&diff->inputs[BEFORE], &before));
    TRY(list_modules(&diff->inputs[AFTER], &after));
    TRY(match_modules(&before, &after, &matches));
    ARRAY_FOR(matched, matches) {
        TRY(add_module(diff, matched->of[BEFORE], matched->of[AFTER]));
        /* Lines are compared across all modules, so a test program may come and go. */
        FOR_SIDES(side)
            if (!matched->of[other_side(side)] && !matched->of[side]->graph->line_table.size)
                TRY(string_array_format(
                    &diff->notes, "%s was recorded only %s, so all its blocks count as %s",
                    matched->of[side]->path, side == BEFORE ? "before" : "after",
                    side == BEFORE ? "removed" : "added"));
    }
    return NULL;
}
