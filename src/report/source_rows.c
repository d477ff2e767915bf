/* Adding up lines as blocks are added up, so that the same tables can show both. */
#include "report/source_rows.h"

#include <sys/param.h>

static void add_line(const struct summary *summary, struct summary_row *row,
                     const struct coverage_line *line)
{
    struct sums *sums = &row->sums;
    sums->covered += line->runs.count != 0;
    sums->unknown += runs_are_unknown(line->runs);
    sums->missed += !line->runs.count && !line->runs.is_unsure;
    sums->bytes++;
    sums->executions += MIN(line->runs.count, UINT64_MAX - sums->executions);
    sums->is_lower_bound |= line->runs.is_unsure;
    if (summary->recording->mode == MODE_HIT)
        return;
    struct share ways = coverage_line_ways(row->file, line);
    sums->ways += 2ULL * line->branch_count;
    sums->ways_taken += ways.covered;
    sums->ways_unknown += 2ULL * line->branch_count - ways.all;
}

/* The line on which a closure starts also runs when the closure is merely made. */
static void add_own_line(const struct summary *summary, struct summary_row *row,
                         struct coverage_line line)
{
    if (!row->calls.count)
        line.runs = row->calls;
    add_line(summary, row, &line);
}

/* Functions that start on one line share the lines from there on. */
static struct error *add_functions(struct summary *summary, const struct coverage_file *file)
{
    AUTO_FREE summary_rows rows = {0};
    ARRAY_FOR(function, file->functions) {
        if (!rows.count || function[-1].line != function->line ||
            function[-1].family != function->family)
            TRY(ARRAY_PUSH(rows, (struct summary_row){.name = function->name,
                                                      .module = NO_ID,
                                                      .function = NO_ID,
                                                      .file = file,
                                                      .line = function->line}));
        struct runs *calls = &rows.items[rows.count - 1].calls;
        calls->count += MIN(function->runs.count, UINT64_MAX - calls->count);
        calls->is_unsure |= function->runs.is_unsure;
    }
    ARRAY_FOR(line, file->lines)
        for (uint32_t at = ARRAY_COUNT_UP_TO(rows, line, line->function_line);
             at && rows.items[at - 1].line == line->function_line; at--)
            add_own_line(summary, &rows.items[at - 1], *line);
    ARRAY_FOR(row, rows)
        TRY(ARRAY_PUSH(summary->source_functions, *row));
    return NULL;
}

struct error *source_rows_add(struct summary *summary)
{
    ARRAY_FOR(file, summary->selection.lines->files) {
        struct summary_row row = {
            .name = file->path, .module = NO_ID, .function = NO_ID, .file = file};
        ARRAY_FOR(line, file->lines)
            add_line(summary, &row, line);
        TRY(ARRAY_PUSH(summary->files, row));
        if (source_filter_applies(summary->selection.filter))
            TRY(add_functions(summary, file));
    }
    return NULL;
}
