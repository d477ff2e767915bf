/* Gathering the modules' samples, and reducing them to one figure for each place. */
#include "report/export/source_coverage.h"

#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "report/export/source_samples.h"

void source_coverage_free(struct source_coverage *coverage)
{
    name_set_free(&coverage->paths);
    name_set_free(&coverage->names);
    free(coverage->files.items);
    free(coverage->lines.items);
    free(coverage->functions.items);
    free(coverage->branches.items);
}

static struct error *add_module(const struct export_job *job, const struct module *module,
                                struct source_coverage *coverage)
{
    AUTO(binary) binary = NULL;
    AUTO(line_table) table = NULL;
    struct error *error = binary_locate(module->path, &module->identity, &job->places, &binary);
    /* A module that had no lines when it was recorded need not be found to be left out. */
    if (error && (module->graph->lines.count || job->modules.count == 1))
        return error;
    if (!error_discard(error))
        TRY(line_table_read(binary, LINES_AND_FUNCTIONS, &table));
    if (table && table->rows.count)
        return source_samples_add(coverage, module, table, &job->sources);
    if (job->modules.count > 1)
        observer_notice(job->observer, "warning: %s has no line information, and is left out",
                        module->path);
    return NULL;
}

int compare_folders(const char *left, const char *right)
{
    size_t left_length = (size_t)(path_file_name(left) - left);
    size_t right_length = (size_t)(path_file_name(right) - right);
    return memcmp(left, right, MIN(left_length, right_length))
               ?: COMPARE(left_length, right_length);
}

static int compare_paths(const void *left_item, const void *right_item)
{
    const char *const *left = left_item, *const *right = right_item;
    return compare_folders(*left, *right) ?: strcmp(*left, *right);
}

static struct error *number_files(struct source_coverage *coverage)
{
    ARRAY_FOR(path, coverage->paths.names)
        TRY(ARRAY_PUSH(coverage->files, *path));
    ARRAY_SORT(coverage->files, compare_paths);
    AUTO_FREE uint32_t *file_of_path = NULL;
    TRY(ALLOCATE(file_of_path, coverage->files.count));
    for (uint32_t file = 0; file < coverage->files.count; file++) {
        uint32_t path;
        TRY(name_set_add(&coverage->paths, coverage->files.items[file], &path));
        file_of_path[path] = file;
    }
    ARRAY_FOR(line, coverage->lines)
        line->place.file = file_of_path[line->place.file];
    ARRAY_FOR(function, coverage->functions)
        function->place.file = file_of_path[function->place.file];
    ARRAY_FOR(branch, coverage->branches)
        branch->place.file = file_of_path[branch->place.file];
    return NULL;
}

static int compare_places(const void *left_item, const void *right_item)
{
    const struct source_place *left = left_item, *right = right_item;
    return COMPARE(left->file, right->file) ?: COMPARE(left->line, right->line);
}

/* Within a copy, the greatest count comes first. */
static int compare_lines(const void *left_item, const void *right_item)
{
    const struct line_count *left = left_item, *right = right_item;
    return compare_places(left, right)
               ?: COMPARE(left->copy, right->copy)
               ?: COMPARE(right->count, left->count);
}

static uint64_t saturating_sum(uint64_t left, uint64_t right)
{
    return left + MIN(right, UINT64_MAX - left);
}

/* A line counts as its busiest code in each copy. One that may or may not have run is dropped. */
static void reduce_lines(struct source_coverage *coverage, bool has_counts)
{
    ARRAY_SORT(coverage->lines, compare_lines);
    struct line_count *lines = coverage->lines.items;
    uint32_t kept = 0;
    for (uint32_t first = 0, end; first < coverage->lines.count; first = end) {
        struct line_count sum = lines[first];
        for (end = first + 1; end < coverage->lines.count && !compare_places(&lines[end], &sum);
             end++) {
            sum.is_unknown |= lines[end].is_unknown;
            sum.ran_astray |= lines[end].ran_astray;
            if (lines[end].copy != lines[end - 1].copy)
                sum.count = saturating_sum(sum.count, lines[end].count);
        }
        sum.count = has_counts ? sum.count : sum.count != 0;
        if (sum.count || !sum.is_unknown)
            lines[kept++] = sum;
    }
    coverage->lines.count = kept;
}

static const struct line_count *line_at(const struct source_coverage *coverage,
                                        const struct source_place *place)
{
    if (!coverage->lines.count)
        return NULL;
    return bsearch(place, coverage->lines.items, coverage->lines.count, sizeof(struct line_count),
                   compare_places);
}

static int compare_function_names(const void *left_item, const void *right_item)
{
    const struct function_count *left = left_item, *right = right_item;
    return COMPARE(left->name, right->name) ?: compare_places(left, right);
}

static int compare_function_places(const void *left, const void *right)
{
    return compare_places(left, right) ?: compare_function_names(left, right);
}

/* lcov wants one start line for each name in a file. */
static void reduce_functions(struct source_coverage *coverage, bool has_counts)
{
    ARRAY_SORT(coverage->functions, compare_function_names);
    struct function_count *functions = coverage->functions.items;
    uint32_t kept = 0;
    for (uint32_t first = 0, end; first < coverage->functions.count; first = end) {
        struct function_count sum = functions[first];
        for (end = first + 1; end < coverage->functions.count && functions[end].name == sum.name &&
                              functions[end].place.file == sum.place.file;
             end++) {
            sum.is_unknown |= functions[end].is_unknown;
            if (!sum.count && functions[end].count)
                sum.place = functions[end].place;
            sum.count = saturating_sum(sum.count, functions[end].count);
        }
        sum.count = has_counts ? sum.count : sum.count != 0;
        if ((sum.count || !sum.is_unknown) && line_at(coverage, &sum.place))
            functions[kept++] = sum;
    }
    coverage->functions.count = kept;
    ARRAY_SORT(coverage->functions, compare_function_places);
}

/* A function whose only trace is its first line, within a caller, ran all the same. */
static void count_vanished_functions(struct source_coverage *coverage)
{
    ARRAY_FOR(function, coverage->functions) {
        const struct line_count *line = line_at(coverage, &function->place);
        uint32_t index = function - coverage->functions.items;
        bool shares_line =
            (index && !compare_places(function - 1, function)) ||
            (index + 1 < coverage->functions.count && !compare_places(function + 1, function));
        if (!function->count && !shares_line && line && line->ran_astray)
            function->count = line->count;
    }
}

static int compare_branches(const void *left_item, const void *right_item)
{
    const struct branch_count *left = left_item, *right = right_item;
    return compare_places(left, right) ?: COMPARE(left->number, right->number);
}

/* Returns how many were dropped because a direction is not known. */
static uint32_t reduce_branches(struct source_coverage *coverage)
{
    ARRAY_SORT(coverage->branches, compare_branches);
    uint32_t kept = 0;
    struct branch_count previous = {0};
    ARRAY_FOR(branch, coverage->branches) {
        branch->number = compare_places(branch, &previous) ? 0 : previous.number + 1;
        previous = *branch;
        if (branch->taken != COUNT_UNKNOWN && branch->not_taken != COUNT_UNKNOWN &&
            line_at(coverage, &branch->place))
            coverage->branches.items[kept++] = previous;
    }
    uint32_t dropped = coverage->branches.count - kept;
    coverage->branches.count = kept;
    return dropped;
}

struct error *source_coverage_read(const struct export_job *job, struct source_coverage *coverage)
{
    for (uint32_t index = 0; index < job->modules.count; index++)
        TRY(add_module(job, export_module(job, index), coverage));
    if (!coverage->copy_count)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no line information. Build with -g, install the debug file, or "
                         "use --format drcov",
                         job->modules.count == 1 ? export_module(job, 0)->path : job->path);
    bool has_counts = job->recording->mode != MODE_HIT;
    TRY(number_files(coverage));
    reduce_lines(coverage, has_counts);
    reduce_functions(coverage, has_counts);
    count_vanished_functions(coverage);
    uint32_t dropped = reduce_branches(coverage);
    export_warn_of_doubt(job, "lines, functions and branches that depend on them are left out");
    if (dropped)
        observer_notice(job->observer, "left out %u of %u branches, whose directions %s", dropped,
                        dropped + coverage->branches.count,
                        has_counts ? "are not known"
                                   : "hit mode does not show. Record with --mode count for all");
    return NULL;
}

/* The items after `previous` that belong to `file`. */
static struct span span_after(struct span previous, uint32_t file, const void *items,
                              uint32_t count, size_t size)
{
    struct span span = {previous.end, previous.end};
    while (span.end < count &&
           ((const struct source_place *)((const char *)items + span.end * size))->file == file)
        span.end++;
    return span;
}

#define SPAN_AFTER(previous, file, array)                                                          \
    span_after(previous, file, (array).items, (array).count, sizeof(*(array).items))

bool source_part_next(const struct source_coverage *coverage, struct source_part *part)
{
    if (part->lines.end == coverage->lines.count)
        return false;
    uint32_t file = coverage->lines.items[part->lines.end].place.file;
    part->path = coverage->files.items[file];
    part->lines = SPAN_AFTER(part->lines, file, coverage->lines);
    part->functions = SPAN_AFTER(part->functions, file, coverage->functions);
    part->branches = SPAN_AFTER(part->branches, file, coverage->branches);
    return true;
}

bool source_part_next_line(const struct source_coverage *coverage, const struct source_part *file,
                           struct source_part *line)
{
    uint32_t next = MAX(line->lines.end, file->lines.first);
    if (next == file->lines.end)
        return false;
    line->lines = (struct span){next, next + 1};
    line->branches.first = line->branches.end = MAX(line->branches.end, file->branches.first);
    while (line->branches.end < file->branches.end &&
           !compare_places(&coverage->branches.items[line->branches.end],
                           &coverage->lines.items[next]))
        line->branches.end++;
    return true;
}

struct source_totals source_totals_of(const struct source_coverage *coverage,
                                      const struct source_part *part)
{
    struct source_totals totals = {
        .lines = part->lines.end - part->lines.first,
        .functions = part->functions.end - part->functions.first,
        .branches = 2ULL * (part->branches.end - part->branches.first),
    };
    for (uint32_t at = part->lines.first; at < part->lines.end; at++)
        totals.lines_hit += coverage->lines.items[at].count != 0;
    for (uint32_t at = part->functions.first; at < part->functions.end; at++)
        totals.functions_hit += coverage->functions.items[at].count != 0;
    for (uint32_t at = part->branches.first; at < part->branches.end; at++)
        totals.branches_hit += (coverage->branches.items[at].taken != 0) +
                               (coverage->branches.items[at].not_taken != 0);
    return totals;
}
