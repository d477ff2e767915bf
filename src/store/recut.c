/* Joining the graphs of several recordings of a module, and keeping their results apart. */
#include "store/recut.h"

#include <string.h>

#include "store/graph_join.h"
#include "store/merge_module.h"

/* Nothing is joined for as long as every graph equals the first. */
static struct error *join_graph(struct common_cut *cut, const struct graph *first,
                                const struct graph *graph)
{
    if (first == graph || graphs_equal(first, graph))
        return NULL;
    const struct graph *graphs[] = {cut->joined ?: first, graph};
    AUTO_FREE piece_array pieces = {0};
    struct graph *joined = NULL;
    TRY(graphs_overlay(graphs[0], graphs[1], &pieces));
    TRY(graphs_join(graphs, &pieces, &joined));
    graph_free(cut->joined);
    cut->joined = joined;
    return NULL;
}

/* `*result` is the recording's first copy of the module, and becomes the sum of them all. */
static struct error *project(struct common_cut *cut, struct graph *graph,
                             const struct recording *recording, const struct module **result)
{
    const struct module *first = *result;
    struct module *sum = &cut->modules.items[cut->modules.count++];
    *sum = (struct module){.path = first->path, .identity = first->identity, .graph = graph};
    TRY(module_allocate_results(sum, recording->mode));
    memset(sum->states, STATE_EXCLUDED, graph->blocks.count);
    ARRAY_FOR(module, recording->modules)
        if (identity_compare(&module->identity, &first->identity) == 0)
            TRY(module_add_to_finer(sum, module));
    *result = sum;
    return NULL;
}

struct error *recordings_recut(const struct recording *const *recordings, uint32_t count,
                               const struct identity *identity, struct common_cut *cut,
                               const struct module **results)
{
    struct graph *first = NULL;
    bool has_copies = false;
    for (uint32_t index = 0; index < count; index++) {
        results[index] = NULL;
        ARRAY_FOR(module, recordings[index]->modules) {
            if (identity_compare(&module->identity, identity) != 0)
                continue;
            has_copies |= results[index] != NULL;
            results[index] = results[index] ?: module;
            first = first ?: module->graph;
            TRY(join_graph(cut, first, module->graph));
        }
    }
    if (!first || (!cut->joined && !has_copies))
        return NULL;
    TRY(ARRAY_RESERVE(cut->modules, count));
    for (uint32_t index = 0; index < count; index++)
        if (results[index])
            TRY(project(cut, cut->joined ?: first, recordings[index], &results[index]));
    return NULL;
}

void common_cut_free(struct common_cut *cut)
{
    ARRAY_FOR(module, cut->modules) {
        module->path = NULL;
        module->graph = NULL;
        module_free(module);
    }
    ARRAY_FREE(cut->modules);
    graph_free(TAKE(cut->joined));
}
