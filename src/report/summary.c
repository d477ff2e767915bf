/* Adding up blocks. */
#include "report/summary.h"

#include "base/name_set.h"
#include "binary/demangle.h"

struct counter {
    struct summary *summary;
    const struct selection *selection;
    bool *module_glob_is_used, *function_glob_is_used;
    struct name_set files; /* in the order of the summary's */
};

static void counter_free(struct counter *counter)
{
    free(counter->module_glob_is_used);
    free(counter->function_glob_is_used);
    name_set_free(&counter->files);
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
        sums->ways += 2;
        sums->ways_taken += module->taken[id] && module->taken[id] != COUNT_UNKNOWN;
        sums->ways_taken += module->not_taken[id] && module->not_taken[id] != COUNT_UNKNOWN;
    }
}

static bool selects_module(struct counter *counter, const struct module *module)
{
    bool is_selected = !counter->selection->modules.count;
    for (uint32_t index = 0; index < counter->selection->modules.count; index++)
        if (module_matches(module, counter->selection->modules.items[index]))
            is_selected = counter->module_glob_is_used[index] = true;
    return is_selected;
}

static bool selects_function(struct counter *counter, const char *name)
{
    bool is_selected = !counter->selection->functions.count;
    for (uint32_t index = 0; index < counter->selection->functions.count; index++)
        if (symbol_matches(counter->selection->functions.items[index], name))
            is_selected = counter->function_glob_is_used[index] = true;
    return is_selected;
}

static struct error *find_file(struct counter *counter, const char *path, uint32_t *file)
{
    TRY(name_set_add(&counter->files, path, file));
    if (*file < counter->summary->files.count)
        return NULL;
    return ARRAY_PUSH(counter->summary->files,
                      (struct summary_row){.name = path, .module = NO_ID, .function = NO_ID});
}

/* `functions` has a row for each function of the module, with no name if it is not selected. */
static struct error *count_blocks(struct counter *counter, struct summary_row *module_row,
                                  struct summary_row *functions)
{
    struct summary *summary = counter->summary;
    const struct module *module = &summary->recording->modules.items[module_row->module];
    const struct graph *graph = module->graph;
    uint32_t text = NO_ID, file = NO_ID;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        struct summary_row *function = &functions[graph->blocks.items[block].function];
        if (!function->name)
            continue;
        sums_add(&function->sums, module, block);
        sums_add(&module_row->sums, module, block);
        sums_add(&summary->total, module, block);
        if (!graph->lines.count || !graph->lines.items[block].line)
            continue;
        if (graph->lines.items[block].file != text) {
            text = graph->lines.items[block].file;
            TRY(find_file(counter, graph_text(graph, text), &file));
        }
        sums_add(&summary->files.items[file].sums, module, block);
    }
    return NULL;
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
    summary->unexplained_bytes += unexplained_bytes(graph);
    struct summary_row row = {.name = module->path, .module = id, .function = NO_ID};
    TRY(count_blocks(counter, &row, rows));
    return ARRAY_PUSH(summary->modules, row);
}

static void drop_empty_rows(summary_rows *rows)
{
    uint32_t kept = 0;
    ARRAY_FOR(row, *rows)
        if (sums_blocks(&row->sums))
            rows->items[kept++] = *row;
    rows->count = kept;
}

static struct error *check_globs_were_used(const struct counter *counter)
{
    const struct selection *selection = counter->selection;
    for (uint32_t index = 0; index < selection->modules.count; index++)
        if (!counter->module_glob_is_used[index])
            return error_new(ERROR_NOT_FOUND,
                             "no recorded module matches '%s'. '--by module' lists them",
                             selection->modules.items[index]);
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
    CLEANUP(counter_free) struct counter counter = {.summary = summary, .selection = selection};
    TRY(ALLOCATE(counter.module_glob_is_used, selection->modules.count));
    TRY(ALLOCATE(counter.function_glob_is_used, selection->functions.count));
    for (uint32_t module = 0; module < recording->modules.count; module++)
        if (selects_module(&counter, &recording->modules.items[module]))
            TRY(count_module(&counter, module));
    TRY(check_globs_were_used(&counter));
    drop_empty_rows(&summary->functions);
    drop_empty_rows(&summary->files);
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
    free(summary);
}

uint64_t unexplained_bytes(const struct graph *graph)
{
    uint64_t bytes = 0;
    ARRAY_FOR(range, graph->unexplained)
        bytes += range->size;
    return bytes;
}
