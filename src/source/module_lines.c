/* Finding a module's line table, and making up for what its debug information leaves out. */
#include "source/module_lines.h"

#include <string.h>
#include <sys/param.h>

#include "base/map.h"
#include "binary/line_codec.h"

static struct error *add_text(struct line_table *table, const char *string, size_t length,
                              uint32_t *text)
{
    *text = (uint32_t)table->texts.size;
    put_bytes(&table->texts, string, length);
    put_string(&table->texts, "");
    return buffer_check(&table->texts);
}

/* A recording without a line table has only the first line of each block. */
static struct error *table_from_blocks(const struct graph *graph, struct line_table **result)
{
    AUTO(line_table) table = NULL;
    AUTO_FREE struct map file_of_text = {0};
    TRY(ALLOCATE(table, 1));
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        const struct source_line *line = &graph->lines.items[block];
        struct line_row row = {.address = graph->blocks.items[block].address, .file = NO_ID};
        if (line->line && line->line <= INT32_MAX) {
            row = (struct line_row){row.address, map_get(&file_of_text, line->file), line->line, 1};
            const char *path = graph_text(graph, line->file);
            uint32_t text;
            if (row.file == NO_ID) {
                TRY(map_put(&file_of_text, line->file, row.file = table->files.count));
                TRY(add_text(table, path, strlen(path), &text));
                TRY(ARRAY_PUSH(table->files, text));
            }
        }
        TRY(ARRAY_PUSH(table->rows, row));
    }
    const struct block *last = &graph->blocks.items[graph->blocks.count - 1];
    TRY(ARRAY_PUSH(table->rows, (struct line_row){last->address + last->size, NO_ID, 0, 0}));
    *result = TAKE(table);
    return NULL;
}

static struct error *read_from_binary(const struct module *module, const binary_places *places,
                                      struct line_table **best)
{
    AUTO(binary) binary = NULL;
    AUTO(line_table) table = NULL;
    if (error_discard(binary_locate(module->path, &module->identity, places, &binary)))
        return NULL;
    TRY(line_table_read(binary, LINES_AND_FUNCTIONS, &table));
    if (table->rows.count && (!*best || table->unread_units < (*best)->unread_units)) {
        line_table_free(*best);
        *best = TAKE(table);
    }
    return NULL;
}

/* The symbol of the function that starts at `address`, or NULL. */
static const char *symbol_at(const struct graph *graph, uint64_t address)
{
    uint32_t block = graph_block_at(graph, address);
    const struct function *function =
        block == NO_ID ? NULL : &graph->functions.items[graph->blocks.items[block].function];
    return function && function->entry == block && (function->flags & FUNCTION_NAMED)
               ? graph_text(graph, function->name)
               : NULL;
}

/* gcc gives no linkage name to lambdas and static functions of C++, but their symbols have one. */
static struct error *name_by_symbols(struct line_table *table, const struct graph *graph)
{
    AUTO_FREE bool *is_renamed = NULL;
    TRY(ALLOCATE(is_renamed, table->functions.count));
    ARRAY_FOR(instance, table->instances) {
        struct source_function function = table->functions.items[instance->function];
        const char *name = line_table_text(table, function.name);
        if (instance->parent != NO_ID ||
            (!is_renamed[instance->function] && strncmp(name, "_Z", 2) == 0))
            continue;
        const char *symbol = symbol_at(graph, instance->entry);
        if (!symbol || strncmp(symbol, "_Z", 2) != 0)
            continue;
        TRY(add_text(table, symbol, strcspn(symbol, "."), &function.name));
        if (is_renamed[instance->function]) {
            instance->function = table->functions.count;
            TRY(ARRAY_PUSH(table->functions, function));
        } else {
            is_renamed[instance->function] = true;
            table->functions.items[instance->function] = function;
        }
    }
    return NULL;
}

static void offer_place(struct source_function *function, uint32_t file, uint32_t line)
{
    if (file != NO_ID && line && (!function->line || line < function->line)) {
        function->file = file;
        function->line = line;
    }
}

/*
 * Go does not say where a function is defined. That is the line of its entry or, if it is only ever
 * inlined, its first line that has code.
 */
static struct error *place_functions(struct line_table *table)
{
    AUTO_FREE bool *is_open = NULL;
    AUTO_FREE bool *has_children = NULL;
    TRY(ALLOCATE(is_open, table->functions.count));
    TRY(ALLOCATE(has_children, table->instances.count));
    ARRAY_FOR(instance, table->instances) {
        struct source_function *function = &table->functions.items[instance->function];
        const struct line_row *row = instance->parent == NO_ID && !function->line
                                         ? line_table_find(table, instance->entry)
                                         : NULL;
        if (row)
            offer_place(function, row->file, row->line);
    }
    for (uint32_t function = 0; function < table->functions.count; function++)
        is_open[function] = !table->functions.items[function].line;
    for (uint32_t id = table->instances.count; id--;) {
        const struct function_instance *instance = &table->instances.items[id];
        uint32_t caller = NO_ID;
        if (instance->parent != NO_ID) {
            has_children[instance->parent] = true;
            caller = table->instances.items[instance->parent].function;
        }
        if (caller != NO_ID && is_open[caller])
            offer_place(&table->functions.items[caller], instance->call_file, instance->call_line);
        const struct line_row *row = is_open[instance->function] && !has_children[id]
                                         ? line_table_find(table, instance->entry)
                                         : NULL;
        if (row)
            offer_place(&table->functions.items[instance->function], row->file, row->line);
    }
    return NULL;
}

static struct error *add_symbol_function(struct line_table *table, const struct graph *graph,
                                         const struct groups *blocks, uint32_t id,
                                         const struct line_row *row)
{
    const char *symbol = graph_function_name(graph, id);
    struct source_function function = {.file = row->file, .line = row->line};
    TRY(add_text(table, symbol, strlen(symbol), &function.name));
    struct function_instance instance = {
        .entry = graph->blocks.items[graph->functions.items[id].entry].address,
        .function = table->functions.count,
        .parent = NO_ID,
        .call_file = NO_ID,
        .first_range = table->ranges.count,
        .range_count = blocks->start[id + 1] - blocks->start[id],
    };
    for (uint32_t at = blocks->start[id]; at < blocks->start[id + 1]; at++) {
        const struct block *block = &graph->blocks.items[blocks->members[at]];
        TRY(ARRAY_PUSH(table->ranges,
                       (struct code_range){block->address, block->address + block->size}));
    }
    TRY(ARRAY_PUSH(table->functions, function));
    return ARRAY_PUSH(table->instances, instance);
}

/* For code that has lines but no functions: assembly, or units whose .dwo could not be read. */
static struct error *add_symbol_functions(struct line_table *table, const struct graph *graph)
{
    AUTO_FREE ARRAY(struct code_range) described = {0};
    ARRAY_FOR(instance, table->instances)
        for (uint32_t at = 0; instance->parent == NO_ID && at < instance->range_count; at++)
            TRY(ARRAY_PUSH(described, table->ranges.items[instance->first_range + at]));
    ARRAY_SORT(described, compare_addresses);
    CLEANUP(groups_free) struct groups blocks = {0};
    for (uint32_t id = 0; id < graph->functions.count; id++) {
        const struct function *function = &graph->functions.items[id];
        uint64_t entry = graph->blocks.items[function->entry].address;
        uint32_t before = ARRAY_COUNT_UP_TO(described, start, entry);
        if ((before && entry < described.items[before - 1].end) ||
            !(function->flags & FUNCTION_NAMED) || (function->flags & FUNCTION_IMPORT))
            continue;
        const struct line_row *row = line_table_find(table, entry);
        if (row && !blocks.start)
            TRY(graph_group_blocks(graph, &blocks));
        if (row)
            TRY(add_symbol_function(table, graph, &blocks, id, row));
    }
    return NULL;
}

struct error *module_lines_open(const struct module *module, const binary_places *places,
                                bool wants_lines, struct module_lines *lines)
{
    const struct graph *graph = module->graph;
    *lines = (struct module_lines){0};
    if (graph->line_table.size) {
        /* A trace that was cut short may end inside the table. */
        struct error *error = line_table_decode(&graph->line_table, &lines->table);
        if (error && error->code != ERROR_FORMAT)
            return error;
        error_discard(error);
    }
    if (lines->table ? lines->table->unread_units : wants_lines || graph->lines.count)
        TRY(read_from_binary(module, places, &lines->table));
    lines->is_coarse = !lines->table && graph->lines.count;
    if (lines->is_coarse)
        TRY(table_from_blocks(graph, &lines->table));
    if (!lines->table)
        return NULL;
    TRY(name_by_symbols(lines->table, graph));
    TRY(place_functions(lines->table));
    return add_symbol_functions(lines->table, graph);
}

void module_lines_close(struct module_lines *lines)
{
    line_table_free(TAKE(lines->table));
}

struct row_span block_rows(const struct line_table *table, const struct block *block)
{
    struct row_span span = {.first = line_table_first_from(table, block->address)};
    span.end = span.first;
    while (span.end < table->rows.count &&
           table->rows.items[span.end].address - block->address < block->size)
        span.end++;
    bool starts_with_row =
        span.first < span.end && table->rows.items[span.first].address == block->address;
    span.first -= span.first && !starts_with_row;
    return span;
}
