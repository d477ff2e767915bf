/* Joining the graphs of several recordings of a module, and keeping their results apart. */
#include "store/recut.h"

#include "store/graph_join.h"
#include "store/merge_module.h"

/* Leaves `cut->graph` NULL if all are equal. */
static struct error *join_graphs(const struct module **modules, uint32_t count,
                                 struct common_cut *cut)
{
    const struct graph *first = NULL;
    for (uint32_t index = 0; index < count; index++) {
        if (!modules[index])
            continue;
        first = first ?: modules[index]->graph;
        if (first == modules[index]->graph || graphs_equal(first, modules[index]->graph))
            continue;
        const struct graph *graphs[] = {cut->graph ?: first, modules[index]->graph};
        AUTO_FREE piece_array pieces = {0};
        struct graph *joined;
        TRY(graphs_overlay(graphs[0], graphs[1], &pieces));
        TRY(graphs_join(graphs, &pieces, &joined));
        graph_free(cut->graph);
        cut->graph = joined;
    }
    return NULL;
}

struct error *modules_recut(const struct module **modules, uint32_t count, struct common_cut *cut)
{
    TRY(join_graphs(modules, count, cut));
    if (!cut->graph)
        return NULL;
    TRY(ARRAY_RESERVE(cut->modules, count));
    for (uint32_t index = 0; index < count; index++) {
        const struct module *own = modules[index];
        if (!own)
            continue;
        struct module *recut = &cut->modules.items[cut->modules.count++];
        *recut = (struct module){.path = own->path, .identity = own->identity, .graph = cut->graph};
        TRY(module_project(recut, own));
        modules[index] = recut;
    }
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
    graph_free(TAKE(cut->graph));
}
