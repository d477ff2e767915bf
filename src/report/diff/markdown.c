/* A diff as a comment for a pull request. */
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/file.h"
#include "report/diff/wording.h"

/* GitHub takes 65,536 characters. The rest is for the last function and the closing lines. */
enum {
    SIZE_BUDGET = 40000,
    LONGEST_TEXT = 160,
    MOST_FUNCTIONS = 50,
    MOST_ROWS = 12,
    MOST_ADDRESSES = 6,
    MOST_NOTES = 10,
};

/*
 * Users' text goes into a code span, where neither markup nor mentions and links to issues work.
 * Only a table's bars, and the span's own backticks, mean anything there.
 */
static void write_code(FILE *out, const char *text)
{
    AUTO_FREE char *safe = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&safe, &size);
    if (!stream)
        return;
    escape_terminal(stream, text);
    if (fclose(stream) != 0 || !size)
        return;
    size_t kept = size < LONGEST_TEXT ? size : LONGEST_TEXT;
    while (kept && (safe[kept] & 0xc0) == 0x80)
        kept--;
    fputc('`', out);
    for (size_t index = 0; index < kept; index++) {
        bool is_before_bar = safe[index] == '\\' && safe[index + 1] == '|';
        if (safe[index] == '`' || is_before_bar)
            fprintf(out, "\\x%02x", safe[index]);
        else
            fprintf(out, "%s%c", safe[index] == '|' ? "\\" : "", safe[index]);
    }
    fputs(kept < size ? "...`" : "`", out);
}

static struct error *write_row(FILE *out, struct source_shelf *sources,
                               const struct change_row *row)
{
    char before[SPAN_TEXT_SIZE], after[SPAN_TEXT_SIZE];
    fprintf(out, "| %s", change_label(row->change->kind));
    if (row->change->kind == CHANGE_COUNT)
        fprintf(out, ": %s to %s", format_span(&row->change->observations[BEFORE], before),
                format_span(&row->change->observations[AFTER], after));
    fputs(" |", out);
    for (uint32_t index = 0; index < row->count && index < MOST_ADDRESSES; index++)
        fprintf(out, " `0x%" PRIx64 "`", row[index].place.address);
    if (row->count > MOST_ADDRESSES)
        fprintf(out, " and %u more", row->count - MOST_ADDRESSES);
    fputs(" | ", out);
    if (row->place.file) {
        char place[2 * LONGEST_TEXT];
        snprintf(place, sizeof(place), "%s:%u", path_file_name(row->place.file), row->place.line);
        write_code(out, place);
    }
    const char *text = "";
    if (row->has_current_source)
        TRY(source_shelf_line(sources, row->place, &text));
    fputs(*text ? " " : "", out);
    write_code(out, text);
    fputs(" |\n", out);
    return NULL;
}

static struct error *write_function(FILE *out, const struct diff *diff,
                                    const struct changed_function *function,
                                    struct source_shelf *sources)
{
    fputs("\n#### ", out);
    changed_function_write_name(out, diff, function, write_code);
    if (diff->modules.count > 1) {
        fputs(" in ", out);
        write_code(out, path_file_name(diff_module_path(&diff->modules.items[function->module])));
    }
    fputs(": ", out);
    changed_function_write_counts(out, function);
    fputs("\n\n| Change | Blocks | Source |\n|---|---|---|\n", out);
    AUTO_FREE change_rows rows = {0};
    TRY(list_change_rows(diff, function, &rows));
    uint32_t index = 0;
    for (unsigned shown = 0; index < rows.count && shown < MOST_ROWS; shown++) {
        TRY(write_row(out, sources, &rows.items[index]));
        index += rows.items[index].count;
    }
    if (index < rows.count)
        fprintf(out, "| | and %u more | |\n", rows.count - index);
    return NULL;
}

static void write_summary(FILE *out, const struct diff *diff)
{
    fputs("### Block coverage\n\n**", out);
    diff_write_totals(out, diff);
    fputs("**\n\n", out);
    if (diff_new_blocks(diff)) {
        diff_write_new_code(out, diff);
        fputc(' ', out);
    }
    diff_write_pairing(out, diff);
    fputc('\n', out);
    for (uint32_t note = 0; note < diff->notes.count && note < MOST_NOTES; note++) {
        fputs("\n> Note: ", out);
        write_code(out, diff->notes.items[note]);
        fputc('\n', out);
    }
    if (diff->notes.count > MOST_NOTES)
        fprintf(out, "\n> And %u more notes.\n", diff->notes.count - MOST_NOTES);
}

static struct error *write_comment(FILE *out, const struct diff *diff,
                                   const struct diff_extras *extras)
{
    CLEANUP(source_shelf_free) struct source_shelf sources = {.map = extras->sources};
    write_summary(out, diff);
    uint32_t shown = 0;
    while (shown < diff->functions.count && shown < MOST_FUNCTIONS && ftell(out) < SIZE_BUDGET)
        TRY(write_function(out, diff, &diff->functions.items[shown++], &sources));
    if (shown < diff->functions.count)
        fprintf(out, "\nAnd %u more functions, which `ucov diff` lists without `--markdown`.\n",
                diff->functions.count - shown);
    return NULL;
}

/* The comment is made in memory, where its size can be told. */
struct error *diff_write_markdown(FILE *out, const struct diff *diff,
                                  const struct diff_extras *extras)
{
    AUTO_FREE char *comment = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&comment, &size);
    if (!stream)
        return error_no_memory();
    struct error *error = write_comment(stream, diff, extras);
    if (fclose(stream) != 0 && !error)
        error = error_no_memory();
    if (!error)
        fwrite(comment, 1, size, out);
    return error;
}
