/* Which line, and which copy of which function, each statement and branch belongs to. */
#include "source/samples.h"

#include <sys/param.h>

enum {
    MAX_PADDING = 64
};

struct owned_range {
    struct code_range range;
    uint32_t instance;
};

struct sampler {
    struct samples *samples;
    const struct module *module;
    const struct line_table *table;
    const bool *is_left_out;
    uint64_t *loops; /* for each function of the graph, its jumps back to its entry */

    /* The instances' ranges by start, outer before inner, and those that are open at an address. */
    ARRAY(struct owned_range) ranges;
    uint32_t next_range;
    id_array open;
};

static void sampler_free(struct sampler *sampler)
{
    free(sampler->loops);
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

static struct sampled_copy *copy_of(const struct sampler *sampler, uint32_t instance)
{
    return &sampler->samples->copies[MIN(instance, sampler->table->instances.count)];
}

static bool counts(const struct sampler *sampler, uint32_t block)
{
    const struct module *module = sampler->module;
    return block != NO_ID && module->states[block] != STATE_EXCLUDED &&
           !(sampler->is_left_out &&
             sampler->is_left_out[module->graph->blocks.items[block].function]);
}

static struct error *add_sample(struct sampler *sampler, uint32_t instance, struct sample sample)
{
    if (sample.file == NO_ID || !sample.line || !counts(sampler, sample.block))
        return NULL;
    struct samples *samples = sampler->samples;
    struct sampled_copy *copy = copy_of(sampler, instance);
    copy->has_run |= sample.count != 0;
    sample.next = NO_ID;
    TRY(ARRAY_PUSH(samples->all, sample));
    *(copy->first == NO_ID ? &copy->first : &samples->all.items[copy->last].next) =
        samples->all.count - 1;
    copy->last = samples->all.count - 1;
    return NULL;
}

static struct error *add_row(struct sampler *sampler, const struct line_row *row, uint64_t address,
                             uint32_t block, enum sample_kind kind)
{
    uint32_t owner =
        owner_of_line(sampler->table, instance_at(sampler, address), row->file, row->line);
    return add_sample(sampler, owner,
                      (struct sample){row->file, row->line, block,
                                      .count = sampler->module->counts[block], .kind = kind});
}

/* The block that holds `address`, which mostly is `near` or the one after it. */
static uint32_t block_near(const struct graph *graph, uint32_t near, uint64_t address)
{
    for (uint32_t id = near; id - near < 2 && id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (address - block->address < block->size &&
            (id + 1 == graph->blocks.count || address < block[1].address))
            return id;
    }
    return graph_block_containing(graph, address);
}

/*
 * A statement ran if its start did. Later blocks may have its row merely for lack of their own,
 * but a function's closing line often starts on just one of the paths that join to return.
 */
static struct error *add_statements(struct sampler *sampler)
{
    const struct graph *graph = sampler->module->graph;
    const struct line_row *rows = sampler->table->rows.items;
    uint32_t block = 0;
    for (uint32_t index = 0; index + 1 < sampler->table->rows.count; index++) {
        const struct line_row *row = &rows[index];
        if (!row->is_statement || (block = block_near(graph, block, row->address)) == NO_ID)
            continue;
        TRY(add_row(sampler, row, row->address, block, SAMPLE_STATEMENT));
        const struct line_row *next = row + 1;
        while (next + 1 < rows + sampler->table->rows.count && !next->is_statement &&
               next->line == row->line && next->file == row->file)
            next++;
        /* Padding may follow the last block. */
        uint32_t last = block;
        while (last + 1 < graph->blocks.count &&
               graph->blocks.items[last + 1].address < next->address)
            last++;
        if (last > block && graph->blocks.items[last].end == END_RETURN &&
            graph->blocks.items[last].function == graph->blocks.items[block].function)
            TRY(add_row(sampler, row, row->address, last, SAMPLE_STATEMENT));
    }
    return NULL;
}

static struct error *add_branches(struct sampler *sampler)
{
    const struct graph *graph = sampler->module->graph;
    const struct line_row *rows = sampler->table->rows.items;
    uint32_t after = 0;
    sampler->next_range = sampler->open.count = 0;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        uint64_t address = block->address + block->size - block->last_size;
        if (block->end != END_BRANCH)
            continue;
        while (after < sampler->table->rows.count && rows[after].address <= address)
            after++;
        if (after && rows[after - 1].line)
            TRY(add_row(sampler, &rows[after - 1], address, id, SAMPLE_BRANCH));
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
    return MAX(count, copy_of(sampler, instance)->has_run);
}

static const struct line_row *first_row_at(const struct line_table *table, uint64_t address)
{
    for (uint32_t at = line_table_first_from(table, address);
         at < table->rows.count && table->rows.items[at].address == address; at++)
        if (table->rows.items[at].line)
            return &table->rows.items[at];
    return NULL;
}

/* As in gcov, a function's own line counts its calls. So does the line that calls an inlined copy.
 */
static struct error *add_instance(struct sampler *sampler, uint32_t id)
{
    const struct function_instance *instance = &sampler->table->instances.items[id];
    const struct source_function *function = function_of(sampler->table, id);
    uint32_t block = entry_block(sampler, instance);
    if (!counts(sampler, block))
        return NULL;
    uint64_t count = count_entries(sampler, id, block);
    TRY(add_sample(
        sampler, instance->parent,
        (struct sample){instance->call_file, instance->call_line, block, .count = count}));
    if (!*line_table_text(sampler->table, function->name))
        return NULL;
    const struct line_row *opening =
        instance->parent == NO_ID ? first_row_at(sampler->table, instance->entry) : NULL;
    if (opening && opening->is_statement)
        TRY(add_sample(sampler, id,
                       (struct sample){opening->file, opening->line, block, .count = count,
                                       .kind = SAMPLE_OPENING}));
    return add_sample(sampler, id,
                      (struct sample){function->file, function->line, block, .count = count,
                                      .kind = SAMPLE_ENTRY});
}

struct error *samples_take(const struct module *module, const struct line_table *table,
                           const bool *is_left_out, struct samples *samples)
{
    CLEANUP(sampler_free)
    struct sampler sampler = {
        .samples = samples, .module = module, .table = table, .is_left_out = is_left_out};
    TRY(ALLOCATE(samples->copies, table->instances.count + 1UL));
    for (uint32_t copy = 0; copy <= table->instances.count; copy++)
        samples->copies[copy].first = NO_ID;
    TRY(ARRAY_RESERVE(samples->all, table->rows.count));
    TRY(sort_ranges(&sampler));
    TRY(count_loops(&sampler));
    TRY(add_statements(&sampler));
    TRY(add_branches(&sampler));
    /* Inner instances come last, and tell their parents that they ran. */
    for (uint32_t instance = table->instances.count; instance--;)
        TRY(add_instance(&sampler, instance));
    return NULL;
}

void samples_free(struct samples *samples)
{
    ARRAY_FREE(samples->all);
    free(TAKE(samples->copies));
}
