/* Tarjan's strongly connected components, without recursion. */
#include "validate/loops.h"

#include <string.h>
#include <sys/param.h>

struct visit {
    uint32_t block, next_edge, number;
};

struct ranking {
    const struct graph *graph;
    uint32_t *ranks;  /* NO_ID until the block's component is complete */
    uint32_t *lowest; /* the earliest visit, from 1 on, that the block is known to reach */
    ARRAY(struct visit) path;
    id_array waiting;
    uint32_t visits, components;
};

static void ranking_free(struct ranking *ranking)
{
    free(ranking->ranks);
    free(ranking->lowest);
    ARRAY_FREE(ranking->path);
    ARRAY_FREE(ranking->waiting);
}

static struct error *enter(struct ranking *ranking, uint32_t block)
{
    ranking->lowest[block] = ++ranking->visits;
    TRY(ARRAY_PUSH(ranking->waiting, block));
    return ARRAY_PUSH(
        ranking->path,
        (struct visit){block, ranking->graph->blocks.items[block].first_edge, ranking->visits});
}

static void leave(struct ranking *ranking)
{
    struct visit visit = ranking->path.items[--ranking->path.count];
    if (ranking->lowest[visit.block] != visit.number)
        return;
    while (ranking->ranks[visit.block] == NO_ID)
        ranking->ranks[ranking->waiting.items[--ranking->waiting.count]] = ranking->components;
    ranking->components++;
}

/* An edge to a new block is looked at again once that block's visit is over. */
static struct error *advance(struct ranking *ranking)
{
    struct visit *visit = &ranking->path.items[ranking->path.count - 1];
    for (; visit->next_edge < graph_edges_end(ranking->graph, visit->block); visit->next_edge++) {
        const struct edge *edge = &ranking->graph->edges.items[visit->next_edge];
        if (edge->kind == EDGE_CALL || ranking->ranks[edge->to] != NO_ID)
            continue;
        if (!ranking->lowest[edge->to])
            return enter(ranking, edge->to);
        ranking->lowest[visit->block] =
            MIN(ranking->lowest[visit->block], ranking->lowest[edge->to]);
    }
    leave(ranking);
    return NULL;
}

struct error *loops_rank_blocks(const struct graph *graph, uint32_t **ranks)
{
    CLEANUP(ranking_free) struct ranking ranking = {.graph = graph};
    TRY(ALLOCATE(ranking.ranks, graph->blocks.count));
    TRY(ALLOCATE(ranking.lowest, graph->blocks.count));
    memset(ranking.ranks, 0xff, graph->blocks.count * sizeof(*ranking.ranks));
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        if (!ranking.lowest[block])
            TRY(enter(&ranking, block));
        while (ranking.path.count)
            TRY(advance(&ranking));
    }
    *ranks = TAKE(ranking.ranks);
    return NULL;
}
