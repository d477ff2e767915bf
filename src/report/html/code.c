/* Each function's blocks, edges, callers and disassembly, in files of a size that loads at once. */
#include <sys/param.h>

#include "base/parallel.h"
#include "report/html/site.h"

enum {
    CHUNK_BLOCKS = 2000,
    CALLERS_MAX_SHOWN = 100,
};

struct module_code {
    const struct html_site *site;
    uint32_t id;
    struct module_view view;
    uint32_t *source_of_file; /* for each file of the line table */
    id_array chunk_starts;    /* the first row of each chunk, and the end of the last */
};

/* For one chunk. Several are written at once. */
struct code_writer {
    const struct html_site *site;
    const struct module_code *code;
    struct listing *listing; /* NULL without the module's file */
    struct site_data data;
};

static void module_code_free(struct module_code *code)
{
    module_view_close(&code->view);
    free(code->source_of_file);
    ARRAY_FREE(code->chunk_starts);
}

static void code_writer_free(struct code_writer *writer)
{
    listing_free(writer->listing);
    site_data_close(&writer->data);
}

/* Its row, or its name if the report has no page for it. */
static void write_function_reference(struct code_writer *writer, uint32_t module, uint32_t function)
{
    const struct html_site *site = writer->site;
    uint32_t row = function == NO_ID ? NO_ID : site->modules[module].rows[function];
    if (function == NO_ID || row != NO_ID)
        site_write_id(&writer->data.json, row);
    else
        site_write_name(
            &writer->data.json,
            graph_function_name(site->summary->recording->modules.items[module].graph, function));
}

static void write_origin(struct code_writer *writer, const struct line_row *row)
{
    json_unsigned(&writer->data.json, NULL, writer->code->source_of_file[row->file]);
    json_unsigned(&writer->data.json, NULL, row->line);
}

/* Each is [size, text], then the function that it names, then a source and line if they change. */
static struct error *write_instructions(struct code_writer *writer, uint32_t block,
                                        struct row_span span)
{
    struct json *json = &writer->data.json;
    struct listing *listing = writer->listing;
    TRY(listing_read_block(listing, block));
    const struct line_row *row = NULL, *shown = NULL;
    ARRAY_FOR(listed, listing->instructions) {
        while (span.first < span.end &&
               writer->code->view.lines.table->rows.items[span.first].address <=
                   listed->instruction.address)
            row = &writer->code->view.lines.table->rows.items[span.first++];
        bool is_new =
            row && row->line && (!shown || row->file != shown->file || row->line != shown->line);
        json_begin_array(json, NULL);
        json_unsigned(json, NULL, listed->instruction.size);
        json_string(json, NULL, listed->text);
        if (is_new || listed->function != NO_ID)
            write_function_reference(writer, writer->code->id, listed->function);
        if (is_new)
            write_origin(writer, shown = row);
        json_end(json);
    }
    return NULL;
}

static void write_way(struct json *json, const uint64_t *counts, uint32_t block)
{
    if (counts && counts[block] != COUNT_UNKNOWN)
        json_unsigned(json, NULL, counts[block]);
    else
        json_null(json, NULL);
}

/* Each is [kind, address], and the function if that is another. */
static void write_edges(struct code_writer *writer, uint32_t id)
{
    struct json *json = &writer->data.json;
    const struct graph *graph = writer->code->view.module->graph;
    const struct summary *summary = writer->site->summary;
    json_begin_array(json, NULL);
    FOR_EDGES(edge, graph, id) {
        const struct block *target = &graph->blocks.items[edge->to];
        bool leaves =
            target->function != graph->blocks.items[id].function || edge->kind == EDGE_CALL;
        uint32_t row = writer->site->modules[writer->code->id].rows[target->function];
        bool passes_stub = leaves && row != NO_ID &&
                           (graph->functions.items[target->function].flags & FUNCTION_IMPORT);
        json_begin_array(json, NULL);
        json_unsigned(json, NULL, edge->kind);
        json_address(json, NULL,
                     passes_stub ? row_address(summary, &summary->functions.items[row])
                                 : target->address);
        if (leaves)
            write_function_reference(writer, writer->code->id, target->function);
        json_end(json);
    }
    json_end(json);
}

/* [address, size, state, count, end, flags, taken, not taken, edges, instructions, source, line] */
static struct error *write_block(struct code_writer *writer, uint32_t id)
{
    struct json *json = &writer->data.json;
    const struct module *module = writer->code->view.module;
    const struct line_table *table = writer->code->view.lines.table;
    const struct block *block = &module->graph->blocks.items[id];
    struct row_span span = table ? block_rows(table, block) : (struct row_span){0};
    const uint64_t figures[] = {block->size, module->states[id], module->counts[id], block->end,
                                block->flags};
    json_begin_array(json, NULL);
    json_address(json, NULL, block->address);
    for (size_t index = 0; index < LENGTH_OF(figures); index++)
        json_unsigned(json, NULL, figures[index]);
    write_way(json, block->end == END_BRANCH ? module->taken : NULL, id);
    write_way(json, block->end == END_BRANCH ? module->not_taken : NULL, id);
    write_edges(writer, id);
    json_begin_array(json, NULL);
    if (writer->listing)
        TRY(write_instructions(writer, id, span));
    json_end(json);
    while (span.first < span.end && !table->rows.items[span.first].line)
        span.first++;
    if (span.first < span.end)
        write_origin(writer, &table->rows.items[span.first]);
    json_end(json);
    return NULL;
}

/* Their number, and some as [function, address, state]. */
static void write_callers(struct code_writer *writer, uint32_t row)
{
    struct json *json = &writer->data.json;
    const struct html_site *site = writer->site;
    uint32_t first = row ? ARRAY_COUNT_UP_TO(site->callers, row, row - 1) : 0;
    uint32_t end = ARRAY_COUNT_UP_TO(site->callers, row, row);
    json_unsigned(json, "callerCount", end - first);
    json_begin_array(json, "callers");
    for (uint32_t at = first; at < MIN(end, first + CALLERS_MAX_SHOWN); at++) {
        const struct site_caller *caller = &site->callers.items[at];
        const struct module *module = &site->summary->recording->modules.items[caller->module];
        const struct block *block = &module->graph->blocks.items[caller->block];
        json_begin_array(json, NULL);
        write_function_reference(writer, caller->module, block->function);
        json_address(json, NULL, block->address);
        json_unsigned(json, NULL, module->states[caller->block]);
        json_end(json);
    }
    json_end(json);
}

/* Writes one file: an array of functions. */
static struct error *write_chunk(void *context, uint32_t piece)
{
    const struct module_code *code = context;
    const struct html_site *site = code->site;
    const struct groups *blocks = &code->view.blocks;
    CLEANUP(code_writer_free) struct code_writer writer = {.site = site, .code = code};
    struct json *json = &writer.data.json;
    if (code->view.binary)
        TRY(listing_new(code->view.module->graph, code->view.binary, &writer.listing));
    TRY(site_data_open(site, "code", site->chunk_count + piece, &writer.data));
    json_begin_array(json, NULL);
    for (uint32_t row = code->chunk_starts.items[piece]; row < code->chunk_starts.items[piece + 1];
         row++) {
        uint32_t function = site->summary->functions.items[row].function;
        json_begin_object(json, NULL);
        json_unsigned(json, "id", row);
        write_callers(&writer, row);
        json_begin_array(json, "blocks");
        for (uint32_t at = blocks->start[function]; at < blocks->start[function + 1]; at++)
            TRY(write_block(&writer, blocks->members[at]));
        json_end(json);
        json_end(json);
    }
    json_end(json);
    return site_data_finish(&writer.data);
}

static struct error *find_sources(struct html_site *site, struct module_code *code)
{
    const struct line_table *table = code->view.lines.table;
    TRY(ALLOCATE(code->source_of_file, table ? table->files.count : 0));
    for (uint32_t file = 0; table && file < table->files.count; file++) {
        AUTO_FREE char *path = NULL;
        TRY(source_map_apply(&site->whereabouts->sources, line_table_file(table, file), &path));
        TRY(name_set_add(&site->paths, path, &code->source_of_file[file]));
    }
    return NULL;
}

static struct error *cut_into_chunks(struct html_site *site, struct module_code *code,
                                     uint32_t first, uint32_t end)
{
    const uint32_t *starts = code->view.blocks.start;
    for (uint64_t row = first, blocks = CHUNK_BLOCKS; row < end; row++) {
        uint32_t function = site->summary->functions.items[row].function;
        if (blocks >= CHUNK_BLOCKS) {
            TRY(ARRAY_PUSH(code->chunk_starts, row));
            blocks = 0;
        }
        blocks += starts[function + 1] - starts[function];
        site->chunk_of_row[row] = site->chunk_count + code->chunk_starts.count - 1;
    }
    return ARRAY_PUSH(code->chunk_starts, end);
}

/* The rows from `first` to `end` are those of one module. */
static struct error *write_module(struct html_site *site, uint32_t first, uint32_t end)
{
    CLEANUP(module_code_free)
    struct module_code code = {.site = site, .id = site->summary->functions.items[first].module};
    struct error *error = module_view_open(&site->summary->recording->modules.items[code.id],
                                           &site->whereabouts->binaries, &code.view);
    if (error && error->code != ERROR_NOT_FOUND)
        return error;
    if (error && !site->missing_files++)
        observer_notice(site->observer, "%s. Its pages lack only the disassembly", error->message);
    site->modules[code.id].has_file = !error_discard(error);
    TRY(find_sources(site, &code));
    TRY(cut_into_chunks(site, &code, first, end));
    bool is_all = end - first == site->summary->functions.count;
    observer_progress(site->observer, "writing pages", first, site->summary->functions.count);
    TRY(parallel_for(code.chunk_starts.count - 1, write_chunk, &code,
                     is_all ? site->observer : NULL, "writing pages"));
    site->chunk_count += code.chunk_starts.count - 1;
    return NULL;
}

struct error *site_write_code(struct html_site *site)
{
    const summary_rows *rows = &site->summary->functions;
    TRY(ALLOCATE(site->chunk_of_row, rows->count));
    for (uint32_t first = 0, end = 0; first < rows->count; first = end) {
        while (end < rows->count && rows->items[end].module == rows->items[first].module)
            end++;
        TRY(write_module(site, first, end));
    }
    observer_progress(site->observer, "writing pages", rows->count, rows->count);
    if (site->missing_files > 1)
        observer_notice(site->observer, "the same goes for %u more, which the overview lists",
                        site->missing_files - 1);
    return NULL;
}
