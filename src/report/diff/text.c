/* A diff for the terminal. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/file.h"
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
    change_rows rows;
};

static void text_writer_free(struct text_writer *writer)
{
    source_shelf_free(&writer->sources);
    ARRAY_FREE(writer->rows);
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

static struct error *write_row(struct text_writer *writer, const struct change_row *row)
{
    FILE *out = writer->terminal.out;
    terminal_ink(&writer->terminal, ink_of(row->change->kind));
    fprintf(out, "  %-*s ", LABEL_WIDTH, change_label(row->change->kind));
    terminal_ink(&writer->terminal, INK_PLAIN);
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
    if (row->has_current_source)
        TRY(source_shelf_line(&writer->sources, row->place, &text));
    if (*text) {
        fputs("  ", out);
        terminal_ink(&writer->terminal, INK_FAINT);
        escape_terminal(out, text);
        terminal_ink(&writer->terminal, INK_PLAIN);
    }
    fputc('\n', out);
    return NULL;
}

static struct error *write_function(struct text_writer *writer,
                                    const struct changed_function *function)
{
    FILE *out = writer->terminal.out;
    terminal_ink(&writer->terminal, INK_BOLD);
    changed_function_write_name(out, writer->diff, function, escape_terminal);
    terminal_ink(&writer->terminal, INK_PLAIN);
    if (writer->diff->modules.count > 1) {
        fputs(" in ", out);
        escape_terminal(
            out, path_file_name(diff_module_path(&writer->diff->modules.items[function->module])));
    }
    fputs(": ", out);
    changed_function_write_counts(out, function);
    fputc('\n', out);
    TRY(list_change_rows(writer->diff, function, &writer->rows));
    ARRAY_FOR(row, writer->rows)
        if (row->count)
            TRY(write_row(writer, row));
    fputc('\n', out);
    return NULL;
}

struct error *diff_write_text(FILE *out, const struct diff *diff, const struct diff_extras *extras,
                              bool has_colour)
{
    CLEANUP(text_writer_free)
    struct text_writer writer = {{out, has_colour}, diff, {.map = extras->sources}, {0}};
    ARRAY_FOR(function, diff->functions)
        TRY(write_function(&writer, function));
    diff_write_pairing(out, diff);
    fputc('\n', out);
    diff_write_totals(out, diff);
    fputc('\n', out);
    if (diff_new_blocks(diff)) {
        diff_write_new_code(out, diff);
        fputc('\n', out);
    }
    ARRAY_FOR(note, diff->notes) {
        fputs("Note: ", out);
        escape_terminal(out, *note);
        fputs(".\n", out);
    }
    return NULL;
}
