/* Which line, and which copy of which function, each statement and branch belongs to. */
#include "report/export/source_samples.h"

#include <sys/param.h>

#include "report/export/directions.h"

enum {
    MAX_PADDING = 64
};

struct owned_range {
    struct code_range range;
    uint32_t instance;
};

struct sampler {
    struct source_coverage *coverage;
    const struct module *module;
    const struct line_table *table;
    struct directions directions;
    uint32_t *path_of_file;
    uint64_t *loops; /* for each function of the graph, its jumps back to its entry */
    bool *has_run;   /* for each instance */

    /* The instances' ranges by start, outer before inner, and those that are open at an address. */
    ARRAY(struct owned_range) ranges;
    uint32_t next_range;
    id_array open;
};

static void sampler_free(struct sampler *sampler)
{
    directions_free(&sampler->directions);
    free(sampler->path_of_file);
    free(sampler->loops);
    free(sampler->has_run);
    free(sampler->ranges.items);
    free(sampler->open.items);
}

static int compare_ranges(const void *left_item, const void *right_item)
{
    const struct owned_range *left = left_item, *right = right_item;
    return COMPARE(left->range.start, right->range.start)
               ?: COMPARE(left->instance, right->instance);
}

static struct error *sort_ranges(struct sampler *sampler)
{
    const struct line_table *table = sampler->table;
    ARRAY_FOR(instance, table->instances)
        for (uint32_t index = 0; index < instance->range_count; index++)
            TRY(ARRAY_PUSH(sampler->ranges,
                           (struct owned_range){table->ranges.items[instance->first_range + index],
                                                instance - table->instances.items}));
    ARRAY_SORT(sampler->ranges, compare_ranges);
    return ARRAY_RESERVE(sampler->open, sampler->ranges.count);
}

/* The innermost instance that holds `address`, or NO_ID. Addresses must not go down. */
static uint32_t instance_at(struct sampler *sampler, uint64_t address)
{
    const struct owned_range *ranges = sampler->ranges.items;
    id_array *open = &sampler->open;
    while (sampler->next_range < sampler->ranges.count &&
           ranges[sampler->next_range].range.start <= address)
        open->items[open->count++] = sampler->next_range++;
    while (open->count && ranges[open->items[open->count - 1]].range.end <= address)
        open->count--;
    return open->count ? ranges[open->items[open->count - 1]].instance : NO_ID;
}

static const struct source_function *function_of(const struct line_table *table, uint32_t instance)
{
    return &table->functions.items[table->instances.items[instance].function];
}

/*
 * The statement that makes an inlined call shares its address with the callee's first. So of the
 * instances around an address, a line belongs to the one whose function is defined nearest above
 * it.
 */
static uint32_t owner_of_line(const struct line_table *table, uint32_t instance, uint32_t file,
                              uint32_t line)
{
    uint32_t owner = instance, nearest = 0;
    for (; instance != NO_ID; instance = table->instances.items[instance].parent) {
        const struct source_function *function = function_of(table, instance);
        if (function->file == file && function->line <= line && function->line > nearest) {
            owner = instance;
            nearest = function->line;
        }
    }
    return owner;
}

static struct error *add_line(struct sampler *sampler, uint32_t file, uint32_t line,
                              uint32_t instance, uint32_t block, uint64_t count)
{
    enum block_state state = sampler->module->states[block];
    if (file == NO_ID || !line || state == STATE_EXCLUDED)
        return NULL;
    if (count && instance != NO_ID)
        sampler->has_run[instance] = true;
    /* NO_ID wraps to the module's first copy, which stands for code outside any function. */
    struct line_count sample = {
        .place = {sampler->path_of_file[file], line},
        .copy = sampler->coverage->copy_count + instance + 1,
        .is_unknown = state == STATE_UNKNOWN,
        .ran_astray =
            count && instance != NO_ID && function_of(sampler->table, instance)->file != file,
        .count = count,
    };
    return ARRAY_PUSH(sampler->coverage->lines, sample);
}

static struct error *add_row(struct sampler *sampler, const struct line_row *row, uint64_t address,
                             uint32_t block)
{
    uint32_t owner =
        owner_of_line(sampler->table, instance_at(sampler, address), row->file, row->line);
    return add_line(sampler, row->file, row->line, owner, block, sampler->module->counts[block]);
}

/*
 * A statement ran if its start did. Later blocks may have its row merely for lack of their own,
 * but a function's closing line often starts on just one of the paths that join to return.
 */
static struct error *add_statements(struct sampler *sampler)
{
    const struct graph *graph = sampler->module->graph;
    const struct line_row *rows = sampler->table->rows.items;
    for (uint32_t index = 0; index + 1 < sampler->table->rows.count; index++) {
        const struct line_row *row = &rows[index];
        uint32_t block =
            row->is_statement && row->line ? graph_block_containing(graph, row->address) : NO_ID;
        if (block == NO_ID)
            continue;
        TRY(add_row(sampler, row, row->address, block));
        uint32_t last = graph_block_containing(graph, row[1].address - 1);
        if (last != NO_ID && last > block && graph->blocks.items[last].end == END_RETURN)
            TRY(add_row(sampler, row, row->address, last));
    }
    return NULL;
}

static struct error *add_branches(struct sampler *sampler)
{
    const struct module *module = sampler->module;
    sampler->next_range = sampler->open.count = 0;
    for (uint32_t id = 0; id < module->graph->blocks.count; id++) {
        const struct block *block = &module->graph->blocks.items[id];
        uint64_t address = block->address + block->size - block->last_size;
        const struct line_row *row =
            block->end == END_BRANCH ? line_table_find(sampler->table, address) : NULL;
        if (!row || module->states[id] == STATE_EXCLUDED)
            continue;
        struct branch_count branch = {
            .place = {sampler->path_of_file[row->file], row->line},
            .number = sampler->coverage->branches.count,
            .taken = directions_count(&sampler->directions, id, EDGE_JUMP),
            .not_taken = directions_count(&sampler->directions, id, EDGE_FALL),
        };
        TRY(ARRAY_PUSH(sampler->coverage->branches, branch));
        TRY(add_row(sampler, row, address, id));
    }
    return NULL;
}

/* Optimised code may start with the head of a loop, whose turns are no calls. */
static struct error *count_loops(struct sampler *sampler)
{
    const struct module *module = sampler->module;
    const struct graph *graph = module->graph;
    TRY(ALLOCATE(sampler->loops, graph->functions.count));
    for (uint32_t id = 0; module->taken && id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        uint64_t count = block->end == END_BRANCH ? module->taken[id] : module->counts[id];
        if (count != COUNT_UNKNOWN &&
            graph_successor(graph, id, EDGE_JUMP) == graph->functions.items[block->function].entry)
            sampler->loops[block->function] += count;
    }
    return NULL;
}

/* An inlined copy's stated entry can be the padding or the set-up before a loop that holds it. */
static uint32_t first_real_block(const struct sampler *sampler, uint64_t entry, uint64_t end)
{
    const struct line_table *table = sampler->table;
    const struct graph *graph = sampler->module->graph;
    for (uint32_t row = line_table_first_from(table, entry);
         row < table->rows.count && table->rows.items[row].address < end; row++) {
        if (table->rows.items[row].is_statement && table->rows.items[row].line) {
            entry = table->rows.items[row].address;
            break;
        }
    }
    for (uint64_t address = entry; address < end && address - entry <= MAX_PADDING; address++) {
        uint32_t block = graph_block_containing(graph, address);
        if (block != NO_ID && !(graph->blocks.items[block].flags & BLOCK_NOPS))
            return block;
    }
    return graph_block_containing(graph, entry);
}

static uint32_t entry_block(const struct sampler *sampler, const struct function_instance *instance)
{
    for (uint32_t index = 0; instance->parent != NO_ID && index < instance->range_count; index++) {
        const struct code_range *range =
            &sampler->table->ranges.items[instance->first_range + index];
        if (instance->entry >= range->start && instance->entry < range->end)
            return first_real_block(sampler, instance->entry, range->end);
    }
    return graph_block_containing(sampler->module->graph, instance->entry);
}

static uint64_t count_entries(const struct sampler *sampler, uint32_t instance, uint32_t block)
{
    const struct graph *graph = sampler->module->graph;
    uint32_t function = graph->blocks.items[block].function;
    uint64_t count = sampler->module->counts[block];
    if (sampler->table->instances.items[instance].parent == NO_ID &&
        graph->functions.items[function].entry == block && sampler->loops[function] < count)
        count -= sampler->loops[function];
    /* Inlined code can be entered elsewhere than at its stated entry. */
    return MAX(count, sampler->has_run[instance]);
}

/* As in gcov, a function's own line counts its calls. So does the line that calls an inlined copy.
 */
static struct error *add_instance(struct sampler *sampler, uint32_t id)
{
    const struct function_instance *instance = &sampler->table->instances.items[id];
    const struct source_function *function = function_of(sampler->table, id);
    uint32_t block = entry_block(sampler, instance);
    if (block == NO_ID || sampler->module->states[block] == STATE_EXCLUDED)
        return NULL;
    uint64_t count = count_entries(sampler, id, block);
    TRY(add_line(sampler, instance->call_file, instance->call_line, instance->parent, block,
                 count));
    const char *name = line_table_text(sampler->table, function->name);
    if (function->file == NO_ID || !function->line || !*name)
        return NULL;
    TRY(add_line(sampler, function->file, function->line, id, block, count));
    struct function_count sample = {
        .place = {sampler->path_of_file[function->file], function->line},
        .is_unknown = sampler->module->states[block] == STATE_UNKNOWN,
        .count = count,
    };
    TRY(name_set_add(&sampler->coverage->names, name, &sample.name));
    return ARRAY_PUSH(sampler->coverage->functions, sample);
}

static struct error *map_files(struct sampler *sampler, const source_map *map)
{
    TRY(ALLOCATE(sampler->path_of_file, sampler->table->files.count));
    for (uint32_t file = 0; file < sampler->table->files.count; file++) {
        AUTO_FREE char *path = NULL;
        TRY(source_map_apply(map, line_table_file(sampler->table, file), &path));
        TRY(name_set_add(&sampler->coverage->paths, path, &sampler->path_of_file[file]));
    }
    return NULL;
}

struct error *source_samples_add(struct source_coverage *coverage, const struct module *module,
                                 const struct line_table *table, const source_map *map)
{
    CLEANUP(sampler_free)
    struct sampler sampler = {.coverage = coverage, .module = module, .table = table};
    TRY(directions_init(&sampler.directions, module));
    TRY(ALLOCATE(sampler.has_run, table->instances.count));
    TRY(map_files(&sampler, map));
    TRY(sort_ranges(&sampler));
    TRY(count_loops(&sampler));
    TRY(add_statements(&sampler));
    TRY(add_branches(&sampler));
    /* Inner instances come last, and tell their parents that they ran. */
    for (uint32_t instance = table->instances.count; instance--;)
        TRY(add_instance(&sampler, instance));
    coverage->copy_count += table->instances.count + 1;
    return NULL;
}
