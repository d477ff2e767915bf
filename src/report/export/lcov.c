/* lcov's tracefile, in the records that both lcov 1 and lcov 2 take. */
#include <inttypes.h>

#include "base/escape.h"
#include "report/export/source_coverage.h"

static void print_function(FILE *out, const char *key, uint64_t value, const char *name)
{
    fprintf(out, "%s:%" PRIu64 ",", key, value);
    export_print_field(out, name, ",");
    putc('\n', out);
}

static void print_direction(FILE *out, const struct branch_count *branch, bool is_taken)
{
    fprintf(out, "BRDA:%u,%u,%d,", branch->place.line, branch->number, is_taken);
    if (branch->taken || branch->not_taken)
        fprintf(out, "%" PRIu64 "\n", is_taken ? branch->taken : branch->not_taken);
    else
        fputs("-\n", out);
}

static void print_file(FILE *out, const struct source_coverage *coverage,
                       const struct source_part *file)
{
    struct source_totals totals = source_totals_of(coverage, file);
    const struct function_count *functions = coverage->functions.items;
    char *const *names = coverage->names.names.items;
    fputs("TN:\nSF:", out);
    escape_terminal(out, file->path);
    putc('\n', out);
    for (uint32_t at = file->functions.first; at < file->functions.end; at++)
        print_function(out, "FN", functions[at].place.line, names[functions[at].name]);
    for (uint32_t at = file->functions.first; at < file->functions.end; at++)
        print_function(out, "FNDA", functions[at].count, names[functions[at].name]);
    fprintf(out, "FNF:%" PRIu64 "\nFNH:%" PRIu64 "\n", totals.functions, totals.functions_hit);
    for (uint32_t at = file->branches.first; at < file->branches.end; at++) {
        print_direction(out, &coverage->branches.items[at], false);
        print_direction(out, &coverage->branches.items[at], true);
    }
    fprintf(out, "BRF:%" PRIu64 "\nBRH:%" PRIu64 "\n", totals.branches, totals.branches_hit);
    for (uint32_t at = file->lines.first; at < file->lines.end; at++)
        fprintf(out, "DA:%u,%" PRIu64 "\n", coverage->lines.items[at].place.line,
                coverage->lines.items[at].count);
    fprintf(out, "LF:%" PRIu64 "\nLH:%" PRIu64 "\nend_of_record\n", totals.lines, totals.lines_hit);
}

/* lcov 2 refuses a line that ran although none of its branches did. Returns how many go. */
static uint32_t drop_refused_branches(struct source_coverage *coverage)
{
    uint32_t kept = 0;
    for (struct source_part file = {0}; source_part_next(coverage, &file);) {
        for (struct source_part line = {0}; source_part_next_line(coverage, &file, &line);) {
            struct source_totals totals = source_totals_of(coverage, &line);
            if (totals.lines_hit && !totals.branches_hit)
                continue;
            for (uint32_t at = line.branches.first; at < line.branches.end; at++)
                coverage->branches.items[kept++] = coverage->branches.items[at];
        }
    }
    uint32_t dropped = coverage->branches.count - kept;
    coverage->branches.count = kept;
    return dropped;
}

struct error *export_lcov(FILE *out, const struct export_job *job)
{
    CLEANUP(source_coverage_free) struct source_coverage coverage = {0};
    TRY(source_coverage_read(job, &coverage));
    uint32_t dropped = drop_refused_branches(&coverage);
    if (dropped)
        observer_notice(job->observer,
                        "left out %u unreached %s on lines that ran, which lcov 2 would refuse",
                        dropped, dropped == 1 ? "branch" : "branches");
    for (struct source_part file = {0}; source_part_next(&coverage, &file);)
        print_file(out, &coverage, &file);
    return NULL;
}
