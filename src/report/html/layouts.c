/*
 * Graphviz would need many minutes for every function of a large program. So each shape is laid out
 * once, and only as many as fit a budget: first those of functions that ran, the small before the
 * large. The budget is in estimated time, so that the same recording gives the same pages.
 */
#include "report/html/layouts.h"

#include <stdio.h>
#include <string.h>

enum {
    BUDGET_MICROSECONDS = 15000000,
    /* Nodes and edges. A larger drawing is of no use to a reader. */
    SHAPE_MAX_SIZE = 5000,
};

struct candidate {
    uint32_t shape, size;
    bool has_run;
};

typedef ARRAY(struct candidate) candidate_array;

static uint64_t estimated_cost(uint64_t size)
{
    return 100 + 10 * size + size * size / 3;
}

static void put_statement(struct buffer *text, uint32_t tail, uint32_t head)
{
    char statement[32];
    int length =
        head == NO_ID ? sprintf(statement, "%u;", tail) : sprintf(statement, "%u->%u;", tail, head);
    put_bytes(text, statement, (size_t)length);
}

static uint32_t position_of(const uint32_t *blocks, uint32_t count, uint32_t block)
{
    return (uint32_t)((const uint32_t *)bsearch(&block, blocks, count, sizeof(block), compare_ids) -
                      blocks);
}

/* Returns the number of nodes and edges. The entry comes first, which puts it at the top. */
static uint32_t describe(struct buffer *text, const struct graph *graph,
                         const struct groups *groups, uint32_t function)
{
    const uint32_t *blocks = groups->members + groups->start[function];
    uint32_t count = groups->start[function + 1] - groups->start[function], size = count;
    uint32_t entry = graph->functions.items[function].entry;
    if (graph->blocks.items[entry].function == function)
        put_statement(text, position_of(blocks, count, entry), NO_ID);
    for (uint32_t at = 0; at < count && size <= SHAPE_MAX_SIZE; at++) {
        put_statement(text, at, NO_ID);
        FOR_EDGES(edge, graph, blocks[at]) {
            if (edge->kind == EDGE_CALL || graph->blocks.items[edge->to].function != function)
                continue;
            put_statement(text, at, position_of(blocks, count, edge->to));
            size++;
        }
    }
    put_unsigned(text, 0, 1);
    return size;
}

static struct error *collect_shapes(struct layouts *layouts, const struct summary *summary,
                                    candidate_array *candidates)
{
    CLEANUP(groups_free) struct groups groups = {0};
    AUTO_FREE struct buffer text = {0};
    for (uint32_t id = 0; id < summary->functions.count; id++) {
        const struct summary_row *row = &summary->functions.items[id];
        const struct graph *graph = summary->recording->modules.items[row->module].graph;
        if (id == 0 || row->module != row[-1].module) {
            groups_free(&groups);
            TRY(graph_group_blocks(graph, &groups));
        }
        text.size = 0;
        uint32_t size = describe(&text, graph, &groups, row->function), shape = NO_ID;
        TRY(buffer_check(&text));
        if (size <= SHAPE_MAX_SIZE) {
            TRY(name_set_add(&layouts->shapes, (const char *)text.bytes, &shape));
            if (shape == candidates->count)
                TRY(ARRAY_PUSH(*candidates, (struct candidate){shape, size, false}));
            candidates->items[shape].has_run |= row->sums.covered > 0;
        }
        layouts->shape_of_row[id] = shape;
    }
    return NULL;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *first = left, *second = right;
    return COMPARE(second->has_run, first->has_run)
               ?: COMPARE(first->size, second->size) ?: COMPARE(first->shape, second->shape);
}

static struct error *choose_jobs(struct layouts *layouts, candidate_array *candidates)
{
    TRY(ALLOCATE(layouts->job_of_shape, candidates->count));
    ARRAY_SORT(*candidates, compare_candidates);
    uint64_t left = BUDGET_MICROSECONDS;
    ARRAY_FOR(candidate, *candidates) {
        uint64_t cost = estimated_cost(candidate->size);
        layouts->job_of_shape[candidate->shape] = cost <= left ? layouts->jobs.count : NO_ID;
        if (cost > left)
            continue;
        left -= cost;
        TRY(ARRAY_PUSH(
            layouts->jobs,
            (struct layout_job){layouts->shapes.names.items[candidate->shape], cost, NULL}));
    }
    return NULL;
}

struct error *layouts_make(struct layouts *layouts, const struct summary *summary,
                           const struct observer *observer)
{
    AUTO_FREE candidate_array candidates = {0};
    TRY(ALLOCATE(layouts->shape_of_row, summary->functions.count));
    TRY(collect_shapes(layouts, summary, &candidates));
    TRY(choose_jobs(layouts, &candidates));
    struct error *error = graphviz_lay_out(layouts->jobs.items, layouts->jobs.count, observer);
    layouts->has_graphviz = !error;
    if (error && error->code == ERROR_NOT_FOUND) {
        observer_notice(observer, "%s. Install Graphviz to get control-flow graphs",
                        error->message);
        error_free(error);
        return NULL;
    }
    uint32_t missing = 0;
    for (uint32_t row = 0; row < summary->functions.count; row++)
        missing += !layouts_geometry(layouts, row);
    if (missing && !error)
        observer_notice(observer,
                        "%u of %u functions have no graph, because Graphviz would take too long or "
                        "failed. --function spends its time on fewer",
                        missing, summary->functions.count);
    return error;
}

const char *layouts_geometry(const struct layouts *layouts, uint32_t row)
{
    uint32_t shape = layouts->shape_of_row[row];
    uint32_t job = shape == NO_ID ? NO_ID : layouts->job_of_shape[shape];
    return job == NO_ID ? NULL : layouts->jobs.items[job].geometry;
}

void layouts_free(struct layouts *layouts)
{
    ARRAY_FOR(job, layouts->jobs)
        free(job->geometry);
    ARRAY_FREE(layouts->jobs);
    name_set_free(&layouts->shapes);
    free(layouts->shape_of_row);
    free(layouts->job_of_shape);
}
