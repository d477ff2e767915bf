/* Laying out a table. A column shows only where it has something to say, and names come last. */
#include "report/tables.h"

#include <string.h>
#include <sys/param.h>

#include "base/digits.h"
#include "base/escape.h"
#include "base/file.h"

enum {
    SHORT_ROW_RANGES = 8, /* in a table that has a limit on its rows */
    NAME_MAX_WIDTH = 100,
};

enum column {
    COLUMN_SHARE,
    COLUMN_COVERED,
    COLUMN_BLOCKS,
    COLUMN_MISSED,
    COLUMN_UNKNOWN,
    COLUMN_EXCLUDED,
    COLUMN_UNRESOLVED,
    COLUMN_UNEXPLAINED,
    COLUMN_BRANCHES,
    COLUMN_ENTERED,
    COLUMN_EXECUTED,
    COLUMN_BYTES,
    COLUMN_ADDRESS,
    COLUMNS,
};

static const char *const column_titles[COLUMNS] = {
    "COVERAGE",    "COVERED",  "BLOCKS",  "MISSED",   "UNKNOWN", "EXCLUDED", "UNRESOLVED",
    "UNEXPLAINED", "BRANCHES", "ENTERED", "EXECUTED", "BYTES",   "ADDRESS",
};

static const char *const name_titles[TABLE_KINDS] = {"FUNCTION", "SOURCE FILE", "MODULE"};

struct table {
    const struct terminal *terminal;
    const struct summary *summary;
    enum table_kind kind;
    const struct order *order;
    bool counts_lines;
    int name_width;      /* of source files */
    int widths[COLUMNS]; /* 0 hides a column */
    const char *next_cell;
};

static const summary_rows *rows_of(const struct table *table)
{
    const struct summary *summary = table->summary;
    if (table->kind == TABLE_FUNCTIONS)
        return table->counts_lines ? &summary->source_functions : &summary->functions;
    return table->kind == TABLE_FILES ? &summary->files : &summary->modules;
}

static const char *title_of(const struct table *table, enum column column)
{
    return column == COLUMN_BLOCKS && table->counts_lines ? "LINES" : column_titles[column];
}

static bool has_column(const struct table *table, enum column column)
{
    const struct summary *summary = table->summary;
    bool has_counts = summary->recording->mode != MODE_HIT;
    switch (column) {
    case COLUMN_UNKNOWN:
        return table->counts_lines ? summary_lines(summary)->lines.unknown : summary->total.unknown;
    case COLUMN_EXCLUDED:
        return summary->total.excluded && table->kind == TABLE_MODULES;
    case COLUMN_UNRESOLVED:
        return summary->total.unresolved && table->kind == TABLE_MODULES;
    case COLUMN_UNEXPLAINED:
        return summary->unexplained_bytes && table->kind == TABLE_MODULES;
    case COLUMN_BRANCHES:
    case COLUMN_EXECUTED:
        return has_counts;
    case COLUMN_ENTERED:
        return has_counts && table->kind == TABLE_FUNCTIONS;
    case COLUMN_BYTES:
        return table->order->key == SORT_SIZE && !table->counts_lines;
    case COLUMN_ADDRESS:
        return table->kind == TABLE_FUNCTIONS && !table->counts_lines;
    default:
        return true;
    }
}

static uint64_t plain_figure(const struct summary *summary, const struct summary_row *row,
                             enum column column)
{
    switch (column) {
    case COLUMN_COVERED:
        return row->sums.covered;
    case COLUMN_MISSED:
        return row->sums.missed;
    case COLUMN_UNKNOWN:
        return row->sums.unknown;
    case COLUMN_EXCLUDED:
        return row->sums.excluded;
    case COLUMN_UNRESOLVED:
        return row->sums.unresolved;
    case COLUMN_UNEXPLAINED:
        return unexplained_bytes(summary->recording->modules.items[row->module].graph);
    case COLUMN_BYTES:
        return row->sums.bytes;
    default:
        return sums_blocks(&row->sums);
    }
}

static void write_cell(FILE *out, const struct summary *summary, const struct summary_row *row,
                       enum column column)
{
    char text[FIGURE_SIZE];
    if (column == COLUMN_SHARE) {
        format_share(text, &row->sums);
        fputs_unlocked(text, out);
    } else if (column == COLUMN_ENTERED && row->file) {
        fputs_unlocked(row->calls.is_unsure ? ">=" : "", out);
        print_decimal(out, row->calls.count);
    } else if (column == COLUMN_ENTERED) {
        format_count(text, &summary->recording->modules.items[row->module],
                     row_entry(summary, row));
        fputs_unlocked(text, out);
    } else if (column == COLUMN_BRANCHES) {
        fputs_unlocked(row->sums.ways_unknown ? ">=" : "", out);
        print_decimal(out, row->sums.ways_taken);
        putc_unlocked('/', out);
        print_decimal(out, row->sums.ways);
    } else if (column == COLUMN_EXECUTED) {
        fputs_unlocked(row->sums.is_lower_bound ? ">=" : "", out);
        print_decimal(out, row->sums.executions);
    } else if (column == COLUMN_ADDRESS) {
        fputs_unlocked("0x", out);
        print_hex(out, row_address(summary, row));
    } else {
        print_decimal(out, plain_figure(summary, row, column));
    }
}

/* Formats each cell once, as zero-terminated texts row by row, and sets the widths. */
static struct error *prepare_cells(struct table *table, const summary_rows *rows,
                                   const id_array *shown, char **cells)
{
    for (enum column column = 0; column < COLUMNS; column++)
        table->widths[column] =
            has_column(table, column) ? (int)strlen(title_of(table, column)) : 0;
    size_t size;
    FILE *out = open_memstream(cells, &size);
    if (!out)
        return error_no_memory();
    ARRAY_FOR(id, *shown) {
        for (enum column column = 0; column < COLUMNS; column++) {
            if (!table->widths[column])
                continue;
            write_cell(out, table->summary, &rows->items[*id], column);
            putc_unlocked(0, out);
        }
    }
    bool has_failed = ferror(out);
    if (fclose(out) || has_failed)
        return error_no_memory();
    enum column column = 0;
    for (const char *cell = *cells; cell < *cells + size; cell += strlen(cell) + 1) {
        table->widths[column] = MAX(table->widths[column], (int)strlen(cell));
        do
            column = (column + 1) % COLUMNS;
        while (!table->widths[column]);
    }
    table->next_cell = *cells;
    return NULL;
}

static void write_aligned(FILE *out, const char *text, int width)
{
    for (int room = width - (int)strlen(text); room > 0; room--)
        putc_unlocked(' ', out);
    fputs_unlocked(text, out);
    fputs_unlocked("  ", out);
}

/* Where there are several, a function's module is named after it, or else its source line. */
static void write_function(const struct table *table, const struct summary_row *row)
{
    const struct terminal *terminal = table->terminal;
    terminal_name(terminal, row->name);
    if (table->summary->modules.count == 1 && !row->file)
        return;
    terminal_ink(terminal, INK_FAINT);
    fputs("  [", terminal->out);
    escape_terminal(
        terminal->out,
        path_file_name(row->file ? row->file->path
                                 : table->summary->recording->modules.items[row->module].path));
    if (row->file)
        fprintf(terminal->out, ":%u", row->line);
    fputc(']', terminal->out);
    terminal_ink(terminal, INK_PLAIN);
}

/* Two builds of one path are told apart by their hashes. */
static void write_module(const struct table *table, const struct summary_row *row)
{
    escape_terminal(table->terminal->out, row->name);
    ARRAY_FOR(other, table->summary->modules) {
        if (other == row || strcmp(other->name, row->name) != 0)
            continue;
        char hash[9];
        format_hex(hash,
                   table->summary->recording->modules.items[row->module].identity.content_hash,
                   sizeof(hash) / 2);
        fprintf(table->terminal->out, "  [build %s]", hash);
        return;
    }
}

/* A range takes in the lines without code between those that did not run. */
static void write_missed_ranges(const struct table *table, const struct summary_row *row)
{
    FILE *out = table->terminal->out;
    const struct coverage_line *lines = row->file->lines.items;
    uint32_t count = row->file->lines.count, written = 0;
    for (uint32_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && !lines[end].runs.count && !lines[end].runs.is_unsure;)
            end++;
        if (end == first)
            continue;
        if (!written)
            fprintf(out, "%*s", MAX(table->name_width - (int)strlen(row->name), 0) + 2, "");
        if (written == SHORT_ROW_RANGES && table->order->limit) {
            fputs(",...", out);
            return;
        }
        fprintf(out, "%s%u", written++ ? "," : "", lines[first].number);
        if (end - first > 1)
            fprintf(out, "-%u", lines[end - 1].number);
    }
}

static void write_row(struct table *table, const struct summary_row *row)
{
    const struct terminal *terminal = table->terminal;
    terminal_ink(terminal, !row->sums.missed    ? INK_COVERED
                           : !row->sums.covered ? INK_MISSED
                                                : INK_PLAIN);
    for (enum column column = 0; column < COLUMNS; column++) {
        if (!table->widths[column])
            continue;
        write_aligned(terminal->out, table->next_cell, table->widths[column]);
        table->next_cell += strlen(table->next_cell) + 1;
        if (column == COLUMN_SHARE)
            terminal_ink(terminal, INK_PLAIN);
    }
    if (table->kind == TABLE_FUNCTIONS) {
        write_function(table, row);
    } else if (table->kind == TABLE_MODULES) {
        write_module(table, row);
    } else {
        escape_terminal(terminal->out, row->name);
        write_missed_ranges(table, row);
    }
    fputc('\n', terminal->out);
}

static void write_titles(struct table *table, const summary_rows *rows, const id_array *shown)
{
    const struct terminal *terminal = table->terminal;
    terminal_ink(terminal, INK_BOLD);
    for (enum column column = 0; column < COLUMNS; column++)
        if (table->widths[column])
            write_aligned(terminal->out, title_of(table, column), table->widths[column]);
    if (table->kind == TABLE_FILES) {
        table->name_width = (int)strlen(name_titles[TABLE_FILES]);
        ARRAY_FOR(id, *shown)
            table->name_width =
                MAX(table->name_width, (int)strnlen(rows->items[*id].name, NAME_MAX_WIDTH));
    }
    fprintf(terminal->out, "%-*s%s", table->name_width, name_titles[table->kind],
            table->name_width ? "  MISSED LINES" : "");
    terminal_ink(terminal, INK_PLAIN);
    fputc('\n', terminal->out);
}

struct error *coverage_table_write(const struct terminal *terminal, const struct summary *summary,
                                   enum table_kind kind, const struct order *order)
{
    struct table table = {.terminal = terminal,
                          .summary = summary,
                          .kind = kind,
                          .order = order,
                          .counts_lines = kind == TABLE_FILES || (kind == TABLE_FUNCTIONS &&
                                                                  summary->source_functions.count)};
    const summary_rows *rows = rows_of(&table);
    if (!rows->count)
        return NULL;
    AUTO_FREE id_array shown = {0};
    TRY(order_rows(rows, order, &shown));
    AUTO_FREE char *cells = NULL;
    TRY(prepare_cells(&table, rows, &shown, &cells));
    write_titles(&table, rows, &shown);
    ARRAY_FOR(id, shown)
        write_row(&table, &rows->items[*id]);
    if (shown.count < rows->count)
        fprintf(terminal->out, "... and %u more; --limit 0 shows all\n", rows->count - shown.count);
    fputc('\n', terminal->out);
    return NULL;
}
