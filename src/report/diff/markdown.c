/* A diff as a comment for a pull request. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/escape.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "report/diff/source_shelf.h"
#include "report/diff/wording.h"

/* GitHub takes 65,536 characters. The rest is for the last function and the closing lines. */
enum {
    SIZE_BUDGET = 50000,
    LONGEST_TEXT = 160,
    MOST_FUNCTIONS = 50,
    MOST_ROWS = 12,
    MOST_ADDRESSES = 6,
    MOST_RANGES = 20,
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

/* The parameters of a C++ function would fill a heading, and its lines tell overloads apart. */
static void write_name(FILE *out, const char *symbol)
{
    AUTO_FREE char *name = demangle_bare(symbol);
    write_code(out, name ?: symbol);
}

static void end_row(FILE *out, const char *text)
{
    fputs(*text ? " " : "", out);
    write_code(out, text + strspn(text, " "));
    fputs(" |\n", out);
}

/* Relative to the current folder, which mostly is the repository's root; or else the file name. */
static const char *short_path(const char *path)
{
    char folder[PATH_MAX];
    size_t length = getcwd(folder, sizeof(folder)) ? strlen(folder) : 0;
    if (*path != '/')
        return path;
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1
                                                                     : path_file_name(path);
}

/* Adds the lines that need a look, and for which there is no room, to `unlisted`. */
static struct error *write_passage(FILE *out, const struct changed_passage *passage,
                                   struct source_shelf *sources, uint64_t *unlisted)
{
    fputs("\n#### ", out);
    write_name(out, passage->function ?: path_file_name(diff_file_path(passage->file)));
    fputs(": ", out);
    change_counts_write(out, passage->counts);
    fputs("\n\n| Change | Lines of ", out);
    write_code(out, short_path(diff_file_path(passage->file)));
    fputs(" | Source |\n|---|---|---|\n", out);
    for (uint32_t at = 0; at < passage->changes.count; at += line_row_length(passage, at)) {
        const struct line_change *change = &passage->changes.items[at];
        const char *text = "";
        if (ftell(out) >= SIZE_BUDGET) {
            *unlisted += change_needs_a_look(change->kind);
            continue;
        }
        if (line_row_length(passage, at) == 1)
            TRY(source_shelf_line(sources, change->side, passage->file->versions[change->side],
                                  change->number, &text));
        fprintf(out, "| %s | ", change_label(change->kind));
        line_row_write_numbers(out, passage, at, MOST_RANGES);
        fputs(" |", out);
        end_row(out, text);
    }
    return NULL;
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
    if (row->place.file)
        TRY(source_shelf_recorded_line(sources, row->change->side, row->place.file, row->place.line,
                                       &text));
    end_row(out, text);
    return NULL;
}

static struct error *write_function(FILE *out, const struct diff *diff,
                                    const struct changed_function *function,
                                    const struct block_rows *blocks, struct source_shelf *sources)
{
    fputs("\n#### ", out);
    write_name(out, changed_function_name(diff, function));
    if (diff->modules.count > 1) {
        fputs(" in ", out);
        write_code(out, path_file_name(diff_module_path(&diff->modules.items[function->module])));
    }
    fputs(": ", out);
    change_counts_write(out, blocks->counts);
    fputs("\n\n| Change | Blocks | Source |\n|---|---|---|\n", out);
    uint32_t index = 0;
    for (unsigned shown = 0; index < blocks->rows.count && shown < MOST_ROWS; shown++) {
        TRY(write_row(out, sources, &blocks->rows.items[index]));
        index += blocks->rows.items[index].count;
    }
    if (index < blocks->rows.count)
        fprintf(out, "| | and %u more | |\n", blocks->rows.count - index);
    return NULL;
}

static void write_summary(FILE *out, const struct diff *diff)
{
    fprintf(out, "### %s coverage\n\n**",
            diff->paired_lines || diff->passages.count ? "Line" : "Block");
    diff_write_totals(out, diff);
    fputs("**\n\n", out);
    if (diff_write_new_code(out, diff))
        fputc(' ', out);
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

static struct error *write_comment(FILE *out, const struct diff *diff)
{
    CLEANUP(source_shelf_free) struct source_shelf sources = {.diff = diff};
    AUTO_FREE struct block_rows blocks = {0};
    uint64_t unlisted = 0;
    uint32_t shown = 0, left_out = 0;
    write_summary(out, diff);
    ARRAY_FOR(passage, diff->passages) {
        uint64_t urgent = passage->counts[CHANGE_LOST] + passage->counts[CHANGE_ADDED_NOT_COVERED];
        bool has_room = ftell(out) < SIZE_BUDGET && (shown++ < MOST_FUNCTIONS || urgent);
        if (has_room)
            TRY(write_passage(out, passage, &sources, &unlisted));
        left_out += !has_room;
        unlisted += has_room ? 0 : urgent;
    }
    shown = 0;
    ARRAY_FOR(function, diff->functions) {
        TRY(list_block_rows(diff, function, &blocks));
        if (blocks.rows.count && ftell(out) < SIZE_BUDGET && shown++ < MOST_FUNCTIONS)
            TRY(write_function(out, diff, function, &blocks, &sources));
        else
            left_out += blocks.rows.count != 0;
    }
    if (unlisted)
        fprintf(out, "\n**%" PRIu64 " more lost or untested lines do not fit here.**\n", unlisted);
    if (left_out)
        fprintf(out, "\nAnd %u more functions, which `ucov diff` lists without `--markdown`.\n",
                left_out);
    return NULL;
}

/* The comment is made in memory, where its size can be told. */
struct error *diff_write_markdown(FILE *out, const struct diff *diff)
{
    AUTO_FREE char *comment = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&comment, &size);
    if (!stream)
        return error_no_memory();
    struct error *error = write_comment(stream, diff);
    if (fclose(stream) != 0 && !error)
        error = error_no_memory();
    if (!error)
        fwrite(comment, 1, size, out);
    return error;
}
