/* Sorting what was merged into files, and adding it up. */
#include <stdio.h>
#include <string.h>

#include "source/builder.h"

static uint64_t place_of(const struct open_function *function)
{
    return (uint64_t)function->file << 32 | function->function.line;
}

static struct error *add_dropped_line(struct coverage_builder *builder,
                                      const struct open_function *function, uint32_t number)
{
    struct open_line *open = NULL;
    TRY(builder_find_line(builder, function->file, number, &open));
    if (!open->line.function) {
        open->line.function = function->function.name;
        open->line.function_line = function->function.line;
    }
    return NULL;
}

/* A function that every module's linker dropped counts as not covered. */
static struct error *settle_dropped(struct coverage_builder *builder)
{
    AUTO_FREE struct map live = {0};
    ARRAY_FOR(function, builder->functions)
        if (function->has_code)
            TRY(map_put(&live, place_of(function), 0));
    ARRAY_FOR(dropped, builder->dropped_lines) {
        const struct open_function *function = &builder->functions.items[dropped->function];
        if (map_get(&live, place_of(function)) == NO_ID)
            TRY(add_dropped_line(builder, function, dropped->number));
    }
    ARRAY_FOR(function, builder->functions) {
        if (!*function->function.name || map_get(&live, place_of(function)) != NO_ID)
            continue;
        function->has_code = true;
        TRY(add_dropped_line(builder, function, function->function.line));
    }
    return NULL;
}

static struct runs settled(const struct coverage_builder *builder, struct runs runs)
{
    if (builder->recording->mode == MODE_HIT && runs.count)
        return (struct runs){1, false};
    return runs;
}

static int compare_functions(const void *left_item, const void *right_item)
{
    const struct coverage_function *left = left_item, *right = right_item;
    return COMPARE(left->line, right->line)
               ?: COMPARE(left->family, right->family) ?: strcmp(left->name, right->name);
}

static struct error *distribute(struct coverage_builder *builder)
{
    struct coverage_file *files = builder->coverage->files.items;
    ARRAY_FOR(open, builder->lines) {
        open->line.runs = settled(builder, open->line.runs);
        TRY(ARRAY_PUSH(files[open->file].lines, open->line));
    }
    ARRAY_FOR(open, builder->functions) {
        open->function.runs = settled(builder, open->function.runs);
        if (open->has_code)
            TRY(ARRAY_PUSH(files[open->file].functions, open->function));
    }
    return NULL;
}

/* A function whose only trace is its first line, within a caller, ran all the same. */
static struct error *count_vanished_functions(struct coverage_builder *builder, uint32_t id)
{
    struct coverage_file *file = &builder->coverage->files.items[id];
    ARRAY_FOR(function, file->functions) {
        uint32_t index = function - file->functions.items;
        bool shares_line =
            (index && function[-1].line == function->line) ||
            (index + 1 < file->functions.count && function[1].line == function->line);
        struct open_line *open = NULL;
        TRY(builder_find_line(builder, id, function->line, &open));
        if (!function->runs.count && !shares_line && open->ran_astray)
            function->runs = open->line.runs;
    }
    return NULL;
}

/* An inlined copy has no prologue, but passes the opening brace all the same. */
static void count_openings(struct coverage_file *file)
{
    for (uint32_t at = 1; at < file->lines.count; at++) {
        struct coverage_line *line = &file->lines.items[at];
        if (line->is_opening && line[-1].number == line->function_line &&
            line[-1].runs.count > line->runs.count &&
            coverage_function_has_run(file, line->function_line)) {
            line->runs = line[-1].runs;
            line->has_running_copy = true;
        }
    }
}

/* One module lists a line and never runs it, and another runs it without a statement. */
static void count_strays(const struct coverage_builder *builder, uint32_t id)
{
    const struct coverage_file *file = &builder->coverage->files.items[id];
    ARRAY_FOR(line, file->lines) {
        uint32_t index = map_get(&builder->stray_of_place, (uint64_t)id << 32 | line->number);
        if (line->runs.count || index == NO_ID ||
            !coverage_function_has_run(file, line->function_line))
            continue;
        const struct stray_code *stray = &builder->strays.items[index];
        line->runs = settled(builder, (struct runs){stray->count, line->runs.is_unsure});
        line->module = stray->module;
        line->block = stray->block;
        line->missed_statements = 0;
        line->is_inferred = line->is_shared = true;
    }
}

/* lcov takes a name for one function, so a later one of the same name has its line added. */
static struct error *make_names_distinct(struct source_coverage *coverage,
                                         struct coverage_file *file)
{
    AUTO_FREE struct map seen = {0};
    ARRAY_FOR(function, file->functions) {
        if (map_get(&seen, (uintptr_t)function->name) == NO_ID) {
            TRY(map_put(&seen, (uintptr_t)function->name, 0));
            continue;
        }
        AUTO_FREE char *name = NULL;
        uint32_t id;
        TRY(ALLOCATE(name, strlen(function->name) + 16));
        sprintf(name, "%s@%u", function->name, function->line);
        TRY(name_set_add(&coverage->names, name, &id));
        function->name = coverage->names.names.items[id];
    }
    return NULL;
}

/*
 * Where a line ran and none of its known branches was reached, they belong to code that the
 * compiler added, such as clean-up for exceptions. lcov 2 refuses them.
 */
static struct error *move_branches(const struct coverage_builder *builder,
                                   struct coverage_file *file, struct coverage_line *line)
{
    uint32_t number = 0, first = file->branches.count;
    for (uint32_t id = line->first_branch; id != NO_ID; id = builder->branches.items[id].next) {
        const struct runs *ways = builder->branches.items[id].ways;
        TRY(ARRAY_PUSH(
            file->branches,
            (struct coverage_branch){
                line->number, number++, {settled(builder, ways[0]), settled(builder, ways[1])}}));
    }
    line->first_branch = first;
    line->branch_count = number;
    if (runs_are_unknown(line->runs) ||
        (line->runs.count && !coverage_line_ways(file, line).covered)) {
        uint32_t kept = first;
        for (uint32_t at = first; at < file->branches.count; at++)
            if (!coverage_branch_is_known(&file->branches.items[at]))
                file->branches.items[kept++] = file->branches.items[at];
        file->branches.count = kept;
        line->branch_count = kept - first;
    }
    return NULL;
}

static void share_add(struct share *share, struct runs runs)
{
    share->all++;
    share->covered += runs.count != 0;
    share->unknown += runs_are_unknown(runs);
}

static void add_up(struct coverage_file *file)
{
    struct source_totals *totals = &file->totals;
    ARRAY_FOR(line, file->lines) {
        struct share ways = coverage_line_ways(file, line);
        share_add(&totals->lines, line->runs);
        totals->ways.covered += ways.covered;
        totals->ways.all += ways.all;
        totals->unknown_branches += line->branch_count - ways.all / 2;
    }
    struct runs family = {0};
    ARRAY_FOR(function, file->functions) {
        family.count |= function->runs.count;
        family.is_unsure |= function->runs.is_unsure;
        if (function + 1 < file->functions.items + file->functions.count &&
            function[1].line == function->line && function[1].family == function->family)
            continue;
        share_add(&totals->functions, family);
        family = (struct runs){0};
    }
}

static struct error *finish_file(struct coverage_builder *builder, uint32_t id)
{
    struct coverage_file *file = &builder->coverage->files.items[id];
    /* The first field of a line is its number, so it sorts as an id does. */
    ARRAY_SORT(file->lines, compare_ids);
    ARRAY_SORT(file->functions, compare_functions);
    TRY(count_vanished_functions(builder, id));
    count_openings(file);
    count_strays(builder, id);
    TRY(make_names_distinct(builder->coverage, file));
    TRY(coverage_apply_text(builder, file));
    ARRAY_FOR(line, file->lines)
        TRY(move_branches(builder, file, line));
    add_up(file);
    source_totals_add(&builder->coverage->totals, &file->totals);
    return NULL;
}

static int compare_files(const void *left_item, const void *right_item)
{
    const struct coverage_file *left = left_item, *right = right_item;
    return COMPARE(!left->lines.count, !right->lines.count)
               ?: compare_folders(left->path, right->path) ?: strcmp(left->path, right->path);
}

struct error *builder_finish(struct coverage_builder *builder)
{
    struct source_coverage *coverage = builder->coverage;
    TRY(settle_dropped(builder));
    TRY(distribute(builder));
    for (uint32_t id = 0; id < coverage->files.count; id++)
        if (coverage->files.items[id].lines.count)
            TRY(finish_file(builder, id));
    ARRAY_SORT(coverage->files, compare_files);
    while (coverage->files.count && !coverage->files.items[coverage->files.count - 1].lines.count) {
        struct coverage_file *empty = &coverage->files.items[--coverage->files.count];
        ARRAY_FREE(empty->lines);
        ARRAY_FREE(empty->functions);
    }
    return NULL;
}
