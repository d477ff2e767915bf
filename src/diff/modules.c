/* Which module of one side is which module of the other. */
#include <string.h>

#include "base/file.h"
#include "diff/steps.h"

typedef ARRAY(const struct module *) module_list;

static const struct module *find_run(const struct recording *recording, const struct module *module)
{
    ARRAY_FOR(each, recording->modules)
        if (identity_compare(&each->identity, &module->identity) == 0)
            return each;
    return NULL;
}

static bool is_same_build(const struct module *left, const struct module *right)
{
    return identity_compare(&left->identity, &right->identity) == 0;
}

static bool has_same_path(const struct module *left, const struct module *right)
{
    return strcmp(left->path, right->path) == 0;
}

static bool has_same_name(const struct module *left, const struct module *right)
{
    return strcmp(path_file_name(left->path), path_file_name(right->path)) == 0;
}

/* The name up to its version or its first extension: libz.so.1.2, app-1.0 and app.new. */
static size_t stem_length(const char *name)
{
    size_t length = 0;
    while (name[length] && name[length] != '.' &&
           !(name[length] == '-' && name[length + 1] >= '0' && name[length + 1] <= '9'))
        length++;
    return length;
}

static bool has_same_stem(const struct module *left, const struct module *right)
{
    const char *first = path_file_name(left->path), *second = path_file_name(right->path);
    return stem_length(first) == stem_length(second) &&
           memcmp(first, second, stem_length(first)) == 0;
}

static bool is_library(const struct module *module)
{
    return strstr(path_file_name(module->path), ".so") != NULL;
}

static bool are_programs(const struct module *left, const struct module *right)
{
    return !is_library(left) && !is_library(right);
}

static bool are_any(const struct module *left, const struct module *right)
{
    return left && right;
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
            if (has_same_name(module, other) && !find_run(first, other))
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
                is_known = is_known || is_same_build(*known, module);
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
                       .is_same_build = before && after && is_same_build(before, after),
                   }));
    struct diff_module *added = &diff->modules.items[diff->modules.count - 1];
    if (added->is_same_build)
        return find_runs(diff, added, BEFORE, AFTER);
    TRY(find_runs(diff, added, BEFORE, BEFORE));
    return find_runs(diff, added, AFTER, AFTER);
}

typedef bool module_test(const struct module *left, const struct module *right);

/* The one entry that passes the test with `module`, or NULL. */
static const struct module **find_only(const module_list *list, const struct module *module,
                                       module_test *test)
{
    const struct module **found = NULL;
    ARRAY_FOR(each, *list) {
        if (!*each || !test(module, *each))
            continue;
        if (found)
            return NULL;
        found = each;
    }
    return found;
}

/* Paired modules leave the lists. */
static struct error *pair_by(struct diff *diff, module_list *before, module_list *after,
                             module_test *test)
{
    ARRAY_FOR(module, *before) {
        const struct module **partner = *module ? find_only(after, *module, test) : NULL;
        if (partner && find_only(before, *partner, test) == module)
            TRY(add_module(diff, TAKE(*module), TAKE(*partner)));
    }
    return NULL;
}

static struct error *add_unpaired(struct diff *diff, const module_list *list, enum side side)
{
    ARRAY_FOR(module, *list) {
        if (!*module)
            continue;
        TRY(add_module(diff, side == BEFORE ? *module : NULL, side == AFTER ? *module : NULL));
        /* Its lines are compared with those of all modules, as cargo renames its tests. */
        if ((*module)->graph->line_table.size)
            continue;
        TRY(diff_add_note(diff, "%s was recorded only %s, so all its blocks count as %s",
                          (*module)->path, side == BEFORE ? "before" : "after",
                          side == BEFORE ? "removed" : "added"));
    }
    return NULL;
}

struct error *diff_pair_modules(struct diff *diff)
{
    static module_test *const tests[] = {is_same_build, has_same_path, has_same_name, has_same_stem,
                                         are_programs};
    AUTO_FREE module_list before = {0};
    AUTO_FREE module_list after = {0};
    TRY(list_modules(&diff->inputs[BEFORE], &before));
    TRY(list_modules(&diff->inputs[AFTER], &after));
    for (unsigned index = 0; index < LENGTH_OF(tests); index++)
        TRY(pair_by(diff, &before, &after, tests[index]));
    if (before.count == 1 && after.count == 1)
        TRY(pair_by(diff, &before, &after, are_any));
    TRY(add_unpaired(diff, &before, BEFORE));
    return add_unpaired(diff, &after, AFTER);
}
