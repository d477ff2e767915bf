/* A diff for the terminal. */
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/file.h"
#include "report/diff/source_shelf.h"
#include "report/diff/wording.h"
#include "report/terminal.h"

enum {
    LABEL_WIDTH = 23,
    ADDRESSES_IN_A_LINE = 8,
};

struct text_writer {
    struct terminal terminal;
    const struct diff *diff;
    struct source_shelf sources;
    struct block_rows blocks;
    bool needs_caption; /* before the first block, where lines have been listed */
};

static void text_writer_free(struct text_writer *writer)
{
    source_shelf_free(&writer->sources);
    ARRAY_FREE(writer->blocks.rows);
}

static enum ink ink_of(enum change_kind kind)
{
    switch (kind) {
    case CHANGE_LOST:
    case CHANGE_ADDED_NOT_COVERED:
        return INK_MISSED;
    case CHANGE_GAINED:
    case CHANGE_ADDED_COVERED:
        return INK_COVERED;
    case CHANGE_COUNT:
        return INK_PLAIN;
    default:
        return INK_FAINT;
    }
}

static void write_addresses(FILE *out, const struct change_row *row)
{
    for (uint32_t index = 0; index < row->count; index++) {
        if (index && index % ADDRESSES_IN_A_LINE == 0)
            fprintf(out, "\n  %*s ", LABEL_WIDTH, "");
        fprintf(out, " 0x%" PRIx64, row[index].place.address);
    }
}

static void begin_row(const struct terminal *terminal, enum change_kind kind)
{
    terminal_ink(terminal, ink_of(kind));
    fprintf(terminal->out, "  %-*s ", LABEL_WIDTH, change_label(kind));
    terminal_ink(terminal, INK_PLAIN);
}

static void end_row(const struct terminal *terminal, const char *text)
{
    if (*text) {
        fputs("  ", terminal->out);
        terminal_ink(terminal, INK_FAINT);
        escape_terminal(terminal->out, text + strspn(text, " "));
        terminal_ink(terminal, INK_PLAIN);
    }
    fputc('\n', terminal->out);
}

static struct error *write_passage(struct text_writer *writer,
                                   const struct changed_passage *passage)
{
    FILE *out = writer->terminal.out;
    terminal_ink(&writer->terminal, INK_BOLD);
    changed_passage_write_name(out, passage, escape_terminal);
    terminal_ink(&writer->terminal, INK_PLAIN);
    fputs(": ", out);
    change_counts_write(out, passage->counts);
    fputc('\n', out);
    for (uint32_t at = 0; at < passage->changes.count; at += line_row_length(passage, at)) {
        const struct line_change *change = &passage->changes.items[at];
        const struct file_version *version = passage->file->versions[change->side];
        const char *text = "";
        if (line_row_length(passage, at) == 1)
            TRY(source_shelf_line(&writer->sources, change->side, version, change->number, &text));
        begin_row(&writer->terminal, change->kind);
        fputc(' ', out);
        escape_terminal(out, path_file_name(version->path));
        fputc(':', out);
        line_row_write_numbers(out, passage, at, UINT32_MAX);
        end_row(&writer->terminal, text);
    }
    fputc('\n', out);
    return NULL;
}

static struct error *write_row(struct text_writer *writer, const struct change_row *row)
{
    FILE *out = writer->terminal.out;
    begin_row(&writer->terminal, row->change->kind);
    write_addresses(out, row);
    char before[SPAN_TEXT_SIZE], after[SPAN_TEXT_SIZE];
    if (row->change->kind == CHANGE_COUNT)
        fprintf(out, "  %s -> %s", format_span(&row->change->observations[BEFORE], before),
                format_span(&row->change->observations[AFTER], after));
    if (row->place.file) {
        fputs("  ", out);
        escape_terminal(out, path_file_name(row->place.file));
        fprintf(out, ":%u", row->place.line);
    }
    const char *text = "";
    if (row->place.file)
        TRY(source_shelf_recorded_line(&writer->sources, row->change->side, row->place.file,
                                       row->place.line, &text));
    end_row(&writer->terminal, text);
    return NULL;
}

static struct error *write_function(struct text_writer *writer,
                                    const struct changed_function *function)
{
    FILE *out = writer->terminal.out;
    TRY(list_block_rows(writer->diff, function, &writer->blocks));
    if (!writer->blocks.rows.count)
        return NULL;
    fputs(writer->needs_caption ? "Other blocks, which no line above accounts for:\n\n" : "", out);
    writer->needs_caption = false;
    terminal_ink(&writer->terminal, INK_BOLD);
    changed_function_write_name(out, writer->diff, function, escape_terminal);
    terminal_ink(&writer->terminal, INK_PLAIN);
    if (writer->diff->modules.count > 1) {
        fputs(" in ", out);
        escape_terminal(
            out, path_file_name(diff_module_path(&writer->diff->modules.items[function->module])));
    }
    fputs(": ", out);
    change_counts_write(out, writer->blocks.counts);
    fputc('\n', out);
    ARRAY_FOR(row, writer->blocks.rows)
        if (row->count)
            TRY(write_row(writer, row));
    fputc('\n', out);
    return NULL;
}

struct error *diff_write_text(FILE *out, const struct diff *diff, bool has_colour)
{
    CLEANUP(text_writer_free)
    struct text_writer writer = {
        {out, has_colour}, diff, {.diff = diff}, .needs_caption = diff->passages.count};
    ARRAY_FOR(passage, diff->passages)
        TRY(write_passage(&writer, passage));
    ARRAY_FOR(function, diff->functions)
        TRY(write_function(&writer, function));
    diff_write_pairing(out, diff);
    fputc('\n', out);
    diff_write_totals(out, diff);
    fputc('\n', out);
    if (diff_write_new_code(out, diff))
        fputc('\n', out);
    ARRAY_FOR(note, diff->notes) {
        fputs("Note: ", out);
        escape_terminal(out, *note);
        fputs(".\n", out);
    }
    return NULL;
}
