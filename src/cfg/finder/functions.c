/*
 * Grouping blocks into functions. A part is a run of blocks from one entry to the next, or to the
 * end of a region. A part either is a function or joins the one that jumps to it.
 */
#include "cfg/finder/finder.h"
#include "cfg/finder/names.h"

struct part {
    uint32_t first_block;
    uint32_t parent; /* the first other part that leads here, or NO_ID */
    uint32_t function;
    const struct region *region;
    bool has_other_parents;
    bool looks_cold; /* it is entered or left in a way that a function is not */
    bool is_joined;
};

struct grouping {
    const struct finder *finder;
    struct graph *graph;
    struct names names;
    ARRAY(struct part) parts; /* while they are in use, a block's `function` is its part */
};

static unsigned marks_of(const struct grouping *grouping, const struct block *block)
{
    const struct code *code = &grouping->finder->code;
    return code->marks[code_position(code, block->address)];
}

/* Gives each block the number of the entry before it, and notes those that such a run reaches. */
static void find_local_targets(struct graph *graph, bool *is_local)
{
    uint32_t run = 0;
    ARRAY_FOR(block, graph->blocks) {
        run += (block->flags & BLOCK_ENTRY) != 0;
        block->function = run;
    }
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        FOR_EDGES(edge, graph, id)
            is_local[edge->to] |= id < edge->to && graph->blocks.items[id].function ==
                                                       graph->blocks.items[edge->to].function;
}

/* Outside regions, a function that only tail calls reach is aligned, and cut off from what precedes
 * it. */
static struct error *mark_tail_called(struct grouping *grouping)
{
    struct graph *graph = grouping->graph;
    AUTO_FREE bool *is_local = NULL;
    TRY(ALLOCATE(is_local, graph->blocks.count));
    find_local_targets(graph, is_local);
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        uint32_t to = block->end == END_JUMP ? graph_successor(graph, id, EDGE_JUMP) : NO_ID;
        struct block *target = to == NO_ID || is_local[to] ? NULL : &graph->blocks.items[to];
        if (target && target->function != block->function &&
            target->address % FUNCTION_ALIGNMENT == 0 &&
            !region_at(grouping->finder, code_position(&grouping->finder->code, target->address)))
            target->flags |= BLOCK_ENTRY | BLOCK_OPEN;
    }
    return NULL;
}

static bool starts_part(const struct grouping *grouping, const struct block *block,
                        uint32_t position, const struct region *region)
{
    const struct part *last =
        grouping->parts.count ? &grouping->parts.items[grouping->parts.count - 1] : NULL;
    if (!last || last->region != region)
        return true;
    const struct code *code = &grouping->finder->code;
    if (!region)
        return (block->flags & BLOCK_ENTRY) ||
               code_area(code, position)->address >
                   grouping->graph->blocks.items[last->first_block].address;
    return (block->flags & BLOCK_ENTRY) &&
           (names_symbol(&grouping->finder->symbols, block->address) ||
            calls_stub_slot(grouping->finder, position));
}

static struct error *cut_parts(struct grouping *grouping)
{
    const struct finder *finder = grouping->finder;
    const struct region *region = NULL;
    ARRAY_FOR(block, grouping->graph->blocks) {
        uint32_t position = code_position(&finder->code, block->address);
        if (!region || position >= region->end)
            region = region_at(finder, position);
        if (starts_part(grouping, block, position, region))
            TRY(ARRAY_PUSH(grouping->parts,
                           (struct part){(uint32_t)(block - grouping->graph->blocks.items), NO_ID,
                                         NO_ID, .region = region}));
        block->function = grouping->parts.count - 1;
    }
    return NULL;
}

/* A jump to a part's first block, or into the middle of a part that is no function, enters it. */
static void note_crossing(struct grouping *grouping, const struct block *source,
                          const struct edge *edge)
{
    uint32_t to = grouping->graph->blocks.items[edge->to].function;
    struct part *part = &grouping->parts.items[to],
                *from = &grouping->parts.items[source->function];
    bool is_tail_call = source->end == END_JUMP && edge->to == part->first_block;
    if (part->parent == NO_ID)
        part->parent = source->function;
    part->has_other_parents |= part->parent != source->function;
    part->looks_cold |= !is_tail_call && edge->kind != EDGE_FALL && edge->kind != EDGE_RESUME;
    from->looks_cold |= edge->to != part->first_block && edge->kind == EDGE_JUMP;
}

static void find_parents(struct grouping *grouping)
{
    const struct graph *graph = grouping->graph;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        FOR_EDGES(edge, graph, id)
            if (edge->kind != EDGE_CALL &&
                graph->blocks.items[edge->to].function != block->function)
                note_crossing(grouping, block, edge);
    }
}

static bool should_join(const struct grouping *grouping, const struct part *part)
{
    const struct block *first = &grouping->graph->blocks.items[part->first_block];
    unsigned marks = marks_of(grouping, first);
    if (part->parent == NO_ID || (marks & MARK_CALLED))
        return false;
    if (!(first->flags & BLOCK_ENTRY))
        return true;
    const struct symbol *symbol = names_symbol(&grouping->finder->symbols, first->address);
    if (symbol)
        return names_is_cold(symbol->name);
    const struct code *code = &grouping->finder->code;
    if (!part->region || calls_stub_slot(grouping->finder, code_position(code, first->address)))
        return false;
    if (part->region->starts_inside)
        return !part->has_other_parents;
    /* Linkers put cold parts before the rest, which tells a pair's cold half from its hot one. */
    return part->looks_cold && !part->has_other_parents &&
           (!(marks & MARK_POINTED_AT) || (marks & MARK_TABLE_TARGET)) &&
           part < &grouping->parts.items[part->parent];
}

/* Follows the chain of joined parts. One that leads in a circle becomes a function itself. */
static uint32_t root_of(struct grouping *grouping, uint32_t id)
{
    enum {
        CHAIN_LIMIT = 16
    };
    uint32_t root = id;
    for (unsigned count = 0; grouping->parts.items[root].is_joined; count++) {
        root = grouping->parts.items[root].parent;
        if (root == id || count == CHAIN_LIMIT) {
            grouping->parts.items[id].is_joined = false;
            return id;
        }
    }
    return root;
}

static struct error *add_function(struct grouping *grouping, struct part *part)
{
    struct graph *graph = grouping->graph;
    struct block *entry = &graph->blocks.items[part->first_block];
    struct function function = {.entry = part->first_block};
    entry->flags |= BLOCK_ENTRY | BLOCK_OPEN;
    if (!(marks_of(grouping, entry) & MARK_RETURNS))
        function.flags |= FUNCTION_NO_RETURN;
    TRY(names_assign(&grouping->names, graph, &function));
    part->function = graph->functions.count;
    return ARRAY_PUSH(graph->functions, function);
}

/* An unresolved jump may lead to any block of its function. */
static struct error *open_unresolved(struct graph *graph)
{
    AUTO_FREE bool *is_unresolved = NULL;
    TRY(ALLOCATE(is_unresolved, graph->functions.count));
    ARRAY_FOR(block, graph->blocks)
        is_unresolved[block->function] |= (block->flags & BLOCK_UNRESOLVED) != 0;
    ARRAY_FOR(block, graph->blocks)
        block->flags |= is_unresolved[block->function] ? BLOCK_OPEN : 0;
    return NULL;
}

static struct error *group(struct grouping *grouping)
{
    struct graph *graph = grouping->graph;
    TRY(mark_tail_called(grouping));
    TRY(cut_parts(grouping));
    find_parents(grouping);
    ARRAY_FOR(part, grouping->parts)
        part->is_joined = should_join(grouping, part);
    for (uint32_t id = 0; id < grouping->parts.count; id++)
        root_of(grouping, id);
    ARRAY_FOR(part, grouping->parts)
        if (!part->is_joined)
            TRY(add_function(grouping, part));
    ARRAY_FOR(part, grouping->parts) {
        if (part->is_joined) {
            part->function =
                grouping->parts.items[root_of(grouping, (uint32_t)(part - grouping->parts.items))]
                    .function;
            graph->blocks.items[part->first_block].flags &= ~BLOCK_ENTRY;
        }
    }
    ARRAY_FOR(block, graph->blocks)
        block->function = grouping->parts.items[block->function].function;
    return open_unresolved(graph);
}

struct error *functions_build(const struct finder *finder, struct graph *graph)
{
    struct grouping grouping = {.finder = finder, .graph = graph};
    struct error *error = names_open(&grouping.names, finder) ?: group(&grouping);
    names_close(&grouping.names);
    free(grouping.parts.items);
    return error;
}
