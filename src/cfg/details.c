/* Filling in a graph's details. */
#include "cfg/details.h"

#include <string.h>

#include "binary/line_codec.h"
#include "cfg/signature.h"

/* clang starts many blocks with code of no line. The first line within the block then stands in. */
static const struct line_row *row_of_block(const struct line_table *table,
                                           const struct block *block)
{
    const struct line_row *row = line_table_find(table, block->address);
    if (row)
        return row;
    for (uint32_t next = line_table_first_from(table, block->address + 1);
         next < table->rows.count && table->rows.items[next].address - block->address < block->size;
         next++)
        if (table->rows.items[next].line)
            return &table->rows.items[next];
    return NULL;
}

static struct error *add_lines(struct graph *graph, const struct binary *binary)
{
    AUTO(line_table) table = NULL;
    TRY(line_table_read(binary, LINES_AND_FUNCTIONS, &table));
    if (!table->rows.count)
        return NULL;
    TRY(line_table_encode(table, &graph->line_table));
    AUTO_FREE uint32_t *text_of_file = NULL;
    TRY(ALLOCATE(text_of_file, table->files.count));
    memset(text_of_file, 0xff, table->files.count * sizeof(*text_of_file));
    TRY(ARRAY_RESERVE(graph->lines, graph->blocks.count));
    ARRAY_FOR(block, graph->blocks) {
        const struct line_row *row = row_of_block(table, block);
        if (row && text_of_file[row->file] == NO_ID)
            TRY(graph_add_text(graph, line_table_file(table, row->file), &text_of_file[row->file]));
        graph->lines.items[graph->lines.count++] =
            row ? (struct source_line){text_of_file[row->file], row->line}
                : (struct source_line){0};
    }
    return NULL;
}

struct error *graph_add_details(struct graph *graph, const struct binary *binary)
{
    TRY(graph_add_signatures(graph, binary));
    return add_lines(graph, binary);
}
