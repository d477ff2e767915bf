/* A source coverage from start to end: going through the modules, its notes, and look-ups in it. */
#include "source/coverage.h"

#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "source/builder.h"
#include "source/module_lines.h"

static void builder_free(struct coverage_builder *builder)
{
    ARRAY_FREE(builder->is_chosen);
    ARRAY_FREE(builder->lines);
    ARRAY_FREE(builder->branches);
    ARRAY_FREE(builder->functions);
    ARRAY_FREE(builder->dropped_lines);
    ARRAY_FREE(builder->strays);
    map_free(&builder->stray_of_place);
    map_free(&builder->line_of_place);
    map_free(&builder->function_of_key);
}

/* The first of several things that one note is about, and how many there are. */
struct culprits {
    const char *first;
    uint32_t count;
};

static void culprits_add(struct culprits *culprits, const char *name)
{
    if (!culprits->count++)
        culprits->first = name;
}

static struct error *add_note_about(struct source_coverage *coverage, struct culprits culprits,
                                    const char *problem, const char *result)
{
    if (culprits.count > 1)
        return string_array_format(&coverage->notes, "%s and %u more have %s%s", culprits.first,
                                   culprits.count - 1, problem, result);
    return culprits.count ? string_array_format(&coverage->notes, "%s has %s%s", culprits.first,
                                                problem, result)
                          : NULL;
}

static struct error *add_modules(struct coverage_builder *builder)
{
    const struct source_options *options = builder->options;
    struct source_coverage *coverage = builder->coverage;
    struct culprits bare = {0}, coarse = {0}, split = {0};
    uint32_t count = options->modules ? options->modules->count : builder->recording->modules.count;
    for (uint32_t index = 0; index < count; index++) {
        uint32_t id = options->modules ? options->modules->items[index] : index;
        const struct module *module = &builder->recording->modules.items[id];
        observer_progress(options->observer, "adding up lines", index, count);
        CLEANUP(module_lines_close) struct module_lines lines = {0};
        TRY(module_lines_open(module, options->binaries, options->wants_lines, &lines));
        if (!lines.table) {
            culprits_add(&bare, module->path);
            continue;
        }
        coverage->has_lines = true;
        if (lines.is_coarse)
            culprits_add(&coarse, module->path);
        if (lines.table->unread_units)
            culprits_add(&split, module->path);
        TRY(builder_add_module(builder, id, lines.table));
    }
    observer_progress(options->observer, "adding up lines", count, count);
    if (coverage->has_lines && options->wants_lines)
        TRY(add_note_about(coverage, bare, "no line information", ", so that code is left out"));
    TRY(add_note_about(coverage, coarse, "only the first line of each block in the recording",
                       ". For all lines, give the recorded build with --binary, or record again"));
    return add_note_about(coverage, split, "split DWARF in a .dwo or .dwp that could not be read",
                          ", so functions are taken from symbols, and inlined ones are missing");
}

struct error *source_coverage_new(const struct recording *recording,
                                  const struct source_options *options,
                                  struct source_coverage **result)
{
    AUTO(source_coverage) coverage = NULL;
    TRY(ALLOCATE(coverage, 1));
    while (coverage->chosen_blocks.count < recording->modules.count)
        TRY(ARRAY_PUSH(coverage->chosen_blocks, NULL));
    CLEANUP(builder_free)
    struct coverage_builder builder = {
        .coverage = coverage, .recording = recording, .options = options};
    TRY(add_modules(&builder));
    TRY(builder_finish(&builder));
    struct culprits changed = {0};
    ARRAY_FOR(file, coverage->files)
        if (file->state == TEXT_CHANGED)
            culprits_add(&changed, file->path);
    TRY(add_note_about(coverage, changed, "changed since the build",
                       ", and line numbers are those of the build"));
    *result = TAKE(coverage);
    return NULL;
}

void source_coverage_free(struct source_coverage *coverage)
{
    if (!coverage)
        return;
    ARRAY_FOR(file, coverage->files) {
        ARRAY_FREE(file->lines);
        ARRAY_FREE(file->functions);
        ARRAY_FREE(file->branches);
    }
    ARRAY_FOR(blocks, coverage->chosen_blocks)
        free(*blocks);
    ARRAY_FREE(coverage->files);
    string_array_free(&coverage->notes);
    ARRAY_FREE(coverage->chosen_blocks);
    name_set_free(&coverage->paths);
    name_set_free(&coverage->names);
    free(coverage);
}

struct error *source_coverage_require(const struct source_coverage *coverage,
                                      const struct source_filter *filter,
                                      const char *recording_name)
{
    if (!coverage->has_lines)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no line information. Build with -g, or install the debug files",
                         recording_name);
    TRY(source_filter_check(filter));
    if (!coverage->files.count && source_filter_applies(filter))
        return error_new(ERROR_NOT_FOUND, "no line of %s is left by --source and --exclude-source",
                         recording_name);
    return NULL;
}

void source_coverage_narrow(const struct source_coverage *coverage, struct recording *recording)
{
    for (uint32_t id = 0; id < recording->modules.count; id++) {
        struct module *module = &recording->modules.items[id];
        const bool *is_chosen = coverage->chosen_blocks.items[id];
        for (uint32_t block = 0; block < module->graph->blocks.count; block++) {
            if (is_chosen && is_chosen[block])
                continue;
            module->states[block] = STATE_EXCLUDED;
            module->counts[block] = 0;
        }
    }
}

const struct coverage_line *coverage_line_at(const struct coverage_file *file, uint32_t number)
{
    uint32_t before = ARRAY_COUNT_UP_TO(file->lines, number, number);
    return before && file->lines.items[before - 1].number == number ? &file->lines.items[before - 1]
                                                                    : NULL;
}

bool coverage_function_has_run(const struct coverage_file *file, uint32_t line)
{
    for (uint32_t at = ARRAY_COUNT_UP_TO(file->functions, line, line);
         at && file->functions.items[at - 1].line == line; at--)
        if (file->functions.items[at - 1].runs.count)
            return true;
    return false;
}

struct share coverage_line_ways(const struct coverage_file *file, const struct coverage_line *line)
{
    struct share ways = {0};
    for (uint32_t index = 0; index < line->branch_count; index++) {
        const struct coverage_branch *branch = &file->branches.items[line->first_branch + index];
        if (!coverage_branch_is_known(branch))
            continue;
        ways.all += 2;
        ways.covered += (branch->ways[0].count != 0) + (branch->ways[1].count != 0);
    }
    return ways;
}

static void add_share(struct share *sum, struct share part)
{
    sum->covered += part.covered;
    sum->unknown += part.unknown;
    sum->all += part.all;
}

void source_totals_add(struct source_totals *sum, const struct source_totals *part)
{
    add_share(&sum->lines, part->lines);
    add_share(&sum->functions, part->functions);
    add_share(&sum->ways, part->ways);
    sum->unknown_branches += part->unknown_branches;
}

int compare_folders(const char *left, const char *right)
{
    size_t left_length = (size_t)(path_file_name(left) - left);
    size_t right_length = (size_t)(path_file_name(right) - right);
    return memcmp(left, right, MIN(left_length, right_length))
               ?: COMPARE(left_length, right_length);
}
