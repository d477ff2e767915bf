/* Each function's blocks, edges, callers and disassembly, in files of a size that loads at once. */
#include <inttypes.h>

#include "base/escape.h"
#include "report/html/site.h"

enum {
    CHUNK_BLOCKS = 2000,
    CALLERS_MAX_SHOWN = 100,
};

/* For one module. */
struct code_writer {
    struct site *site;
    struct module_view view;
    struct groups predecessors;
    uint32_t *row_of_function; /* NO_ID if it is not in the report */
    uint32_t *source_of_file;  /* for each file of the line table; NO_ID until it is needed */
    struct page_file page;
};

static void code_writer_free(struct code_writer *writer)
{
    module_view_close(&writer->view);
    groups_free(&writer->predecessors);
    free(writer->row_of_function);
    free(writer->source_of_file);
    page_file_close(&writer->page);
}

/* Its row, or its name if the report has no page for it. */
static void write_function_reference(const struct code_writer *writer, uint32_t function)
{
    if (function == NO_ID)
        fputs("null", writer->page.out);
    else if (writer->row_of_function[function] != NO_ID)
        fprintf(writer->page.out, "%u", writer->row_of_function[function]);
    else
        site_write_name(writer->page.out,
                        graph_function_name(writer->view.module->graph, function));
}

static struct error *mark_row(struct code_writer *writer, const struct line_row *row,
                              uint32_t block)
{
    uint32_t *source = &writer->source_of_file[row->file];
    if (*source == NO_ID)
        TRY(site_add_source(writer->site, line_table_file(writer->view.lines, row->file), source));
    uint32_t function = writer->view.module->graph->blocks.items[block].function;
    site_mark_line(writer->site, *source, row->line, writer->row_of_function[function], block);
    return NULL;
}

/* An optimiser leaves statements that have no instruction of their own, but still are reached. */
static struct error *mark_statements(struct code_writer *writer, uint32_t id)
{
    const struct line_table *lines = writer->view.lines;
    const struct block *block = &writer->view.module->graph->blocks.items[id];
    for (uint32_t at = line_table_first_from(lines, block->address);
         at < lines->rows.count && lines->rows.items[at].address - block->address < block->size;
         at++)
        if (lines->rows.items[at].is_statement)
            TRY(mark_row(writer, &lines->rows.items[at], id));
    return NULL;
}

/* Each is [size, text], then the function that it names, then a source and line if they change. */
static struct error *write_instructions(struct code_writer *writer, uint32_t block)
{
    FILE *out = writer->page.out;
    struct listing *listing = writer->view.listing;
    TRY(listing_read_block(listing, block));
    const struct line_row *shown = NULL;
    ARRAY_FOR(listed, listing->instructions) {
        const struct line_row *row =
            line_table_find(writer->view.lines, listed->instruction.address);
        bool is_new = row && (!shown || row->file != shown->file || row->line != shown->line);
        fprintf(out, "%s[%u,", listed == listing->instructions.items ? "" : ",",
                listed->instruction.size);
        escape_json(out, listed->text);
        if (is_new || listed->function != NO_ID) {
            fputc(',', out);
            write_function_reference(writer, listed->function);
        }
        if (is_new) {
            TRY(mark_row(writer, row, block));
            fprintf(out, ",%u,%u", writer->source_of_file[row->file], (unsigned)row->line);
            shown = row;
        }
        fputc(']', out);
    }
    return mark_statements(writer, block);
}

static void write_way(FILE *out, const uint64_t *counts, uint32_t block)
{
    if (counts && counts[block] != COUNT_UNKNOWN)
        fprintf(out, "%" PRIu64 ",", counts[block]);
    else
        fputs("null,", out);
}

/* Each is [kind, address], and the function if that is another. */
static void write_edges(const struct code_writer *writer, uint32_t id)
{
    const struct graph *graph = writer->view.module->graph;
    const char *separator = "";
    FOR_EDGES(edge, graph, id) {
        const struct block *target = &graph->blocks.items[edge->to];
        fprintf(writer->page.out, "%s[%u,\"%" PRIx64 "\"", separator, edge->kind, target->address);
        if (target->function != graph->blocks.items[id].function || edge->kind == EDGE_CALL) {
            fputc(',', writer->page.out);
            write_function_reference(writer, target->function);
        }
        fputc(']', writer->page.out);
        separator = ",";
    }
}

/* [address, size, state, count, end, flags, taken, not taken, edges, instructions] */
static struct error *write_block(struct code_writer *writer, uint32_t id)
{
    FILE *out = writer->page.out;
    const struct module *module = writer->view.module;
    const struct block *block = &module->graph->blocks.items[id];
    fprintf(out, "[\"%" PRIx64 "\",%u,%u,%" PRIu64 ",%u,%u,", block->address, block->size,
            module->states[id], module->counts[id], block->end, block->flags);
    write_way(out, block->end == END_BRANCH ? module->taken : NULL, id);
    write_way(out, block->end == END_BRANCH ? module->not_taken : NULL, id);
    fputc('[', out);
    write_edges(writer, id);
    fputs("],[", out);
    if (writer->view.listing)
        TRY(write_instructions(writer, id));
    fputs("]]", out);
    return NULL;
}

/* Their number, then some as [function, address, state]. */
static void write_callers(const struct code_writer *writer, uint32_t function)
{
    FILE *out = writer->page.out;
    const struct module *module = writer->view.module;
    uint32_t entry = module->graph->functions.items[function].entry, count = 0;
    const struct groups *callers = &writer->predecessors;
    fputs("\"callers\":[", out);
    for (uint32_t at = callers->start[entry]; at < callers->start[entry + 1]; at++) {
        const struct block *block = &module->graph->blocks.items[callers->members[at]];
        if (block->function == function || ++count > CALLERS_MAX_SHOWN)
            continue;
        fputs(count == 1 ? "[" : ",[", out);
        write_function_reference(writer, block->function);
        fprintf(out, ",\"%" PRIx64 "\",%u]", block->address, module->states[callers->members[at]]);
    }
    fprintf(out, "],\"callerCount\":%u", count);
}

static struct error *write_function(struct code_writer *writer, uint32_t row)
{
    FILE *out = writer->page.out;
    uint32_t function = writer->site->summary->functions.items[row].function;
    const struct groups *blocks = &writer->view.blocks;
    fprintf(out, "\"%u\":{\"layout\":%s,", row,
            layouts_geometry(&writer->site->layouts, row) ?: "null");
    write_callers(writer, function);
    fputs(",\"blocks\":[", out);
    for (uint32_t at = blocks->start[function]; at < blocks->start[function + 1]; at++) {
        fputs(at == blocks->start[function] ? "\n" : ",\n", out);
        TRY(write_block(writer, blocks->members[at]));
    }
    fputs("]}", out);
    return NULL;
}

/* Writes one file, from `*row` on. */
static struct error *write_chunk(struct code_writer *writer, uint32_t *row, uint32_t end)
{
    struct site *site = writer->site;
    observer_progress(site->observer, "writing pages", *row, site->summary->functions.count);
    TRY(site_data_open(site, "code", site->chunk_count, &writer->page));
    for (uint64_t blocks = 0; *row < end && blocks < CHUNK_BLOCKS; (*row)++) {
        fputs(blocks ? ",\n" : "{", writer->page.out);
        TRY(write_function(writer, *row));
        site->chunk_of_row[*row] = site->chunk_count;
        blocks += sums_blocks(&site->summary->functions.items[*row].sums);
    }
    fputc('}', writer->page.out);
    site->chunk_count++;
    return site_data_finish(&writer->page);
}

static struct error *allocate_ids(uint32_t **ids, uint32_t count)
{
    TRY(ALLOCATE(*ids, count));
    for (uint32_t index = 0; *ids && index < count; index++)
        (*ids)[index] = NO_ID;
    return NULL;
}

/* The rows from `first` to `end` are those of one module. */
static struct error *write_module(struct site *site, uint32_t first, uint32_t end)
{
    const struct summary_row *rows = site->summary->functions.items;
    const struct module *module = &site->summary->recording->modules.items[rows[first].module];
    CLEANUP(code_writer_free) struct code_writer writer = {.site = site};
    struct error *error = module_view_open(module, &site->whereabouts->binaries, &writer.view);
    if (error && error->code != ERROR_NOT_FOUND)
        return error;
    if (error)
        observer_notice(site->observer, "%s. Its pages have no disassembly", error->message);
    site->module_has_file[rows[first].module] = !error_discard(error);

    TRY(graph_group_predecessors(module->graph, 1U << EDGE_CALL | 1U << EDGE_JUMP,
                                 &writer.predecessors));
    TRY(allocate_ids(&writer.source_of_file,
                     writer.view.lines ? writer.view.lines->files.count : 0));
    TRY(allocate_ids(&writer.row_of_function, module->graph->functions.count));
    for (uint32_t row = first; row < end; row++)
        writer.row_of_function[rows[row].function] = row;
    for (uint32_t row = first; row < end;)
        TRY(write_chunk(&writer, &row, end));
    return NULL;
}

struct error *site_write_code(struct site *site)
{
    const summary_rows *rows = &site->summary->functions;
    TRY(ALLOCATE(site->chunk_of_row, rows->count));
    TRY(ALLOCATE(site->module_has_file, site->summary->recording->modules.count));
    for (uint32_t first = 0, end = 0; first < rows->count; first = end) {
        while (end < rows->count && rows->items[end].module == rows->items[first].module)
            end++;
        TRY(write_module(site, first, end));
    }
    observer_progress(site->observer, "writing pages", rows->count, rows->count);
    return NULL;
}
