/* Laying out a table. A column shows only where it has something to say, and names come last. */
#include "report/tables.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/escape.h"
#include "base/file.h"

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
    const source_map *map;
    enum table_kind kind;
    enum sort_key key;
    int widths[COLUMNS]; /* 0 hides a column */
};

const summary_rows *coverage_table_rows(const struct summary *summary, enum table_kind kind)
{
    return kind == TABLE_FUNCTIONS ? &summary->functions
           : kind == TABLE_FILES   ? &summary->files
                                   : &summary->modules;
}

static bool has_column(const struct table *table, enum column column)
{
    const struct summary *summary = table->summary;
    bool has_counts = summary->recording->mode != MODE_HIT;
    switch (column) {
    case COLUMN_UNKNOWN:
        return summary->total.unknown;
    case COLUMN_EXCLUDED:
        return summary->total.excluded && table->kind != TABLE_FUNCTIONS;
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
        return table->key == SORT_SIZE;
    case COLUMN_ADDRESS:
        return table->kind == TABLE_FUNCTIONS;
    default:
        return true;
    }
}

static void format_cell(char text[FIGURE_SIZE], const struct summary *summary,
                        const struct summary_row *row, enum column column)
{
    const struct tally *tally = &row->tally;
    const struct module *modules = summary->recording->modules.items;
    const uint64_t numbers[COLUMNS] = {
        [COLUMN_COVERED] = tally->covered,   [COLUMN_BLOCKS] = tally_blocks(tally),
        [COLUMN_MISSED] = tally->missed,     [COLUMN_UNKNOWN] = tally->unknown,
        [COLUMN_EXCLUDED] = tally->excluded, [COLUMN_UNRESOLVED] = tally->unresolved,
        [COLUMN_BYTES] = tally->bytes,
    };
    if (column == COLUMN_SHARE)
        format_share(text, tally);
    else if (column == COLUMN_UNEXPLAINED)
        snprintf(text, FIGURE_SIZE, "%" PRIu64, unexplained_bytes(modules[row->module].graph));
    else if (column == COLUMN_BRANCHES)
        snprintf(text, FIGURE_SIZE, "%" PRIu64 "/%" PRIu64, tally->ways_taken, tally->ways);
    else if (column == COLUMN_ENTERED)
        format_count(text, &modules[row->module], row_entry(summary, row));
    else if (column == COLUMN_EXECUTED)
        snprintf(text, FIGURE_SIZE, "%s%" PRIu64, tally->is_lower_bound ? ">=" : "",
                 tally->executions);
    else if (column == COLUMN_ADDRESS)
        snprintf(text, FIGURE_SIZE, "%#" PRIx64, row_address(summary, row));
    else
        snprintf(text, FIGURE_SIZE, "%" PRIu64, numbers[column]);
}

static void measure(struct table *table, const summary_rows *rows, const id_array *shown)
{
    for (enum column column = 0; column < COLUMNS; column++) {
        if (!has_column(table, column))
            continue;
        size_t width = strlen(column_titles[column]);
        ARRAY_FOR(id, *shown) {
            char text[FIGURE_SIZE];
            format_cell(text, table->summary, &rows->items[*id], column);
            width = MAX(width, strlen(text));
        }
        table->widths[column] = (int)width;
    }
}

/* Where there are several, a function's module is named after it. */
static void write_function(const struct table *table, const struct summary_row *row)
{
    const struct terminal *terminal = table->terminal;
    terminal_name(terminal, row->name);
    if (table->summary->modules.count == 1)
        return;
    terminal_ink(terminal, INK_FAINT);
    fputs("  [", terminal->out);
    escape_terminal(terminal->out,
                    path_file_name(table->summary->recording->modules.items[row->module].path));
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

static struct error *write_row(const struct table *table, const struct summary_row *row)
{
    const struct terminal *terminal = table->terminal;
    terminal_ink(terminal, !row->tally.missed    ? INK_COVERED
                           : !row->tally.covered ? INK_MISSED
                                                 : INK_PLAIN);
    for (enum column column = 0; column < COLUMNS; column++) {
        if (!table->widths[column])
            continue;
        char text[FIGURE_SIZE];
        format_cell(text, table->summary, row, column);
        fprintf(terminal->out, "%*s  ", table->widths[column], text);
        if (column == COLUMN_SHARE)
            terminal_ink(terminal, INK_PLAIN);
    }
    if (table->kind == TABLE_FUNCTIONS) {
        write_function(table, row);
    } else if (table->kind == TABLE_MODULES) {
        write_module(table, row);
    } else {
        AUTO_FREE char *path = NULL;
        TRY(source_map_apply(table->map, row->name, &path));
        escape_terminal(terminal->out, path);
    }
    fputc('\n', terminal->out);
    return NULL;
}

struct error *coverage_table_write(const struct terminal *terminal, const struct summary *summary,
                                   enum table_kind kind, const struct order *order,
                                   const source_map *map)
{
    const summary_rows *rows = coverage_table_rows(summary, kind);
    if (!rows->count)
        return NULL;
    AUTO_FREE id_array shown = {0};
    TRY(order_rows(rows, order, &shown));
    struct table table = {terminal, summary, map, kind, order->key, {0}};
    measure(&table, rows, &shown);

    terminal_ink(terminal, INK_BOLD);
    for (enum column column = 0; column < COLUMNS; column++)
        if (table.widths[column])
            fprintf(terminal->out, "%*s  ", table.widths[column], column_titles[column]);
    fputs(name_titles[kind], terminal->out);
    terminal_ink(terminal, INK_PLAIN);
    fputc('\n', terminal->out);
    ARRAY_FOR(id, shown)
        TRY(write_row(&table, &rows->items[*id]));
    if (shown.count < rows->count)
        fprintf(terminal->out, "... and %u more; --limit 0 shows all\n", rows->count - shown.count);
    fputc('\n', terminal->out);
    return NULL;
}
