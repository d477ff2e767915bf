/* Look-ups in a graph. */
#include "cfg/graph.h"

/* Blocks overlap only where a jump enters an instruction, so a few neighbours suffice. */
enum {
    OVERLAP_DEPTH = 4
};

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    free(graph->blocks.items);
    free(graph->edges.items);
    free(graph->functions.items);
    free(graph->unexplained.items);
    free(graph->texts.bytes);
    free(graph->signatures.items);
    free(graph->references.items);
    free(graph->lines.items);
    free(graph->encoded.bytes);
    free(graph);
}

const char *evidence_name(enum evidence evidence)
{
    static const char *const names[] = {"proven", "inferred", "guessed"};
    return names[evidence];
}

/* How many blocks start at or before `address`. */
static uint32_t blocks_up_to(const struct graph *graph, uint64_t address)
{
    uint32_t low = 0, high = graph->blocks.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (graph->blocks.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t graph_block_at(const struct graph *graph, uint64_t address)
{
    uint32_t count = blocks_up_to(graph, address);
    return count && graph->blocks.items[count - 1].address == address ? count - 1 : NO_ID;
}

uint32_t graph_block_containing(const struct graph *graph, uint64_t address)
{
    uint32_t count = blocks_up_to(graph, address);
    for (uint32_t back = 1; back <= count && back <= OVERLAP_DEPTH; back++) {
        const struct block *block = &graph->blocks.items[count - back];
        if (address - block->address < block->size)
            return count - back;
    }
    return NO_ID;
}

uint32_t graph_successor(const struct graph *graph, uint32_t block, enum edge_kind kind)
{
    FOR_EDGES(edge, graph, block)
        if (edge->kind == kind)
            return edge->to;
    return NO_ID;
}

struct error *graph_add_text(struct graph *graph, const char *string, uint32_t *text)
{
    if (graph->texts.size >= NO_ID)
        return error_new(ERROR_LIMIT, "more than 4 GiB of names in one module");
    *text = (uint32_t)graph->texts.size;
    put_string(&graph->texts, string);
    return buffer_check(&graph->texts);
}

void groups_free(struct groups *groups)
{
    free(groups->start);
    free(groups->members);
    *groups = (struct groups){0};
}

/*
 * Both groupings are counting sorts. Sizes are counted two places up, so that after the sums
 * start[key + 1] is the cursor of `key`, and filling moves it to where `key + 1` starts.
 */
static struct error *sum_sizes(struct groups *groups, uint32_t key_count)
{
    for (uint32_t key = 0; key < key_count; key++)
        groups->start[key + 2] += groups->start[key + 1];
    return ALLOCATE(groups->members, groups->start[key_count + 1]);
}

struct error *graph_group_blocks(const struct graph *graph, struct groups *blocks)
{
    TRY(ALLOCATE(blocks->start, graph->functions.count + 2UL));
    ARRAY_FOR(block, graph->blocks)
        blocks->start[block->function + 2]++;
    TRY(sum_sizes(blocks, graph->functions.count));
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        blocks->members[blocks->start[graph->blocks.items[block].function + 1]++] = block;
    return NULL;
}

struct error *graph_group_predecessors(const struct graph *graph, unsigned kinds,
                                       struct groups *predecessors)
{
    TRY(ALLOCATE(predecessors->start, graph->blocks.count + 2UL));
    ARRAY_FOR(edge, graph->edges)
        predecessors->start[edge->to + 2] += kinds >> edge->kind & 1;
    TRY(sum_sizes(predecessors, graph->blocks.count));
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        FOR_EDGES(edge, graph, block)
            if (kinds >> edge->kind & 1)
                predecessors->members[predecessors->start[edge->to + 1]++] = block;
    return NULL;
}
