/* Adding up blocks. */
#include "report/summary.h"

#include "binary/demangle.h"
#include "report/source_rows.h"

struct counter {
    struct summary *summary;
    const struct selection *selection;
    bool *function_glob_is_used;
};

static void counter_free(struct counter *counter)
{
    free(counter->function_glob_is_used);
}

static void add_way(struct sums *sums, enum block_state state, uint64_t count)
{
    bool is_unknown =
        count == COUNT_UNKNOWN || state == STATE_UNKNOWN || (!count && state == STATE_AT_LEAST);
    sums->ways++;
    sums->ways_unknown += is_unknown;
    sums->ways_taken += count && !is_unknown;
}

static void sums_add(struct sums *sums, const struct module *module, uint32_t id)
{
    const struct block *block = &module->graph->blocks.items[id];
    enum block_state state = module->states[id];
    if (state == STATE_EXCLUDED) {
        sums->excluded++;
        return;
    }
    sums->covered += state_is_covered(state);
    sums->missed += state == STATE_NOT_COVERED;
    sums->unknown += state == STATE_UNKNOWN;
    sums->bytes += block->size;
    sums->unresolved += (block->flags & BLOCK_UNRESOLVED) != 0;
    sums->is_lower_bound |= state == STATE_AT_LEAST || state == STATE_UNKNOWN;
    if (__builtin_add_overflow(sums->executions, module->counts[id], &sums->executions))
        sums->executions = UINT64_MAX;
    if (module->taken && block->end == END_BRANCH) {
        add_way(sums, state, module->taken[id]);
        add_way(sums, state, module->not_taken[id]);
    }
}

struct error *selection_list_modules(const struct selection *selection,
                                     const struct recording *recording, id_array *modules)
{
    const char *unmatched;
    TRY(recording_choose_modules(recording, &selection->modules, modules, &unmatched));
    return unmatched
               ? error_new(ERROR_NOT_FOUND,
                           "no recorded module matches '%s'. '--by module' lists them", unmatched)
               : NULL;
}

static bool selects_function(struct counter *counter, const char *name)
{
    bool is_selected = !counter->selection->functions.count;
    for (uint32_t index = 0; index < counter->selection->functions.count; index++)
        if (symbol_matches(counter->selection->functions.items[index], name))
            is_selected = counter->function_glob_is_used[index] = true;
    return is_selected;
}

/* `functions` has a row for each function of the module, with no name if it is not selected. */
static void count_blocks(struct summary *summary, struct summary_row *module_row,
                         struct summary_row *functions)
{
    const struct module *module = &summary->recording->modules.items[module_row->module];
    const struct graph *graph = module->graph;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        struct summary_row *function = &functions[graph->blocks.items[block].function];
        if (!function->name)
            continue;
        sums_add(&function->sums, module, block);
        sums_add(&module_row->sums, module, block);
        sums_add(&summary->total, module, block);
    }
}

static struct error *count_module(struct counter *counter, uint32_t id)
{
    struct summary *summary = counter->summary;
    const struct module *module = &summary->recording->modules.items[id];
    const struct graph *graph = module->graph;
    TRY(ARRAY_RESERVE(summary->functions, graph->functions.count + 1UL));
    struct summary_row *rows = summary->functions.items + summary->functions.count;
    bool has_selected = !counter->selection->functions.count;
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        const char *name = graph_function_name(graph, function);
        rows[function] = (struct summary_row){
            .name = selects_function(counter, name) ? name : NULL,
            .module = id,
            .function = function,
        };
        has_selected |= rows[function].name != NULL;
    }
    if (!has_selected)
        return NULL;
    summary->functions.count += graph->functions.count;
    struct summary_row row = {.name = module->path, .module = id, .function = NO_ID};
    count_blocks(summary, &row, rows);
    if (!sums_blocks(&row.sums) && source_filter_applies(counter->selection->filter))
        return NULL;
    summary->unexplained_bytes += unexplained_bytes(graph);
    return ARRAY_PUSH(summary->modules, row);
}

/* The PLT starts with a nameless block, through which its stubs reach the dynamic linker. */
static bool is_stub(const struct graph *graph, uint32_t id)
{
    const struct function *function = &graph->functions.items[id];
    if (function->flags & (FUNCTION_IMPORT | FUNCTION_NAMED))
        return function->flags & FUNCTION_IMPORT;
    return id + 1 < graph->functions.count && (function[1].flags & FUNCTION_IMPORT) &&
           graph->blocks.items[function->entry].end == END_INDIRECT_JUMP;
}

static void drop_needless_functions(struct summary *summary)
{
    uint32_t kept = 0;
    ARRAY_FOR(row, summary->functions) {
        const struct graph *graph = summary->recording->modules.items[row->module].graph;
        if (sums_blocks(&row->sums) &&
            (!is_stub(graph, row->function) || summary->selection.functions.count))
            summary->functions.items[kept++] = *row;
    }
    summary->functions.count = kept;
}

static struct error *check_globs_were_used(const struct counter *counter)
{
    const struct selection *selection = counter->selection;
    for (uint32_t index = 0; index < selection->functions.count; index++)
        if (!counter->function_glob_is_used[index])
            return error_new(ERROR_NOT_FOUND,
                             "no function matches '%s'. Without --function, all are listed",
                             selection->functions.items[index]);
    return NULL;
}

struct error *summary_new(const struct recording *recording, const struct selection *selection,
                          struct summary **result)
{
    AUTO(summary) summary = NULL;
    TRY(ALLOCATE(summary, 1));
    summary->recording = recording;
    summary->selection = *selection;
    CLEANUP(counter_free) struct counter counter = {.summary = summary, .selection = selection};
    TRY(ALLOCATE(counter.function_glob_is_used, selection->functions.count));
    AUTO_FREE id_array modules = {0};
    TRY(selection_list_modules(selection, recording, &modules));
    ARRAY_FOR(module, modules)
        TRY(count_module(&counter, *module));
    TRY(check_globs_were_used(&counter));
    drop_needless_functions(summary);
    if (selection->lines)
        TRY(source_rows_add(summary));
    ARRAY_FOR(row, summary->functions)
        summary->functions_entered += row->sums.covered > 0;
    *result = TAKE(summary);
    return NULL;
}

void summary_free(struct summary *summary)
{
    if (!summary)
        return;
    free(summary->modules.items);
    free(summary->functions.items);
    free(summary->files.items);
    free(summary->source_functions.items);
    free(summary);
}

struct sums summary_ways(const struct summary *summary)
{
    if (!summary->files.count)
        return summary->total;
    struct sums sums = {0};
    ARRAY_FOR(row, summary->files) {
        sums.ways += row->sums.ways;
        sums.ways_taken += row->sums.ways_taken;
        sums.ways_unknown += row->sums.ways_unknown;
    }
    return sums;
}

uint64_t unexplained_bytes(const struct graph *graph)
{
    uint64_t bytes = 0;
    ARRAY_FOR(range, graph->unexplained)
        bytes += range->size;
    return bytes;
}
