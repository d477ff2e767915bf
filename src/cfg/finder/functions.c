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

/*
 * Outside regions, a function that only tail calls reach is aligned, and cut off from what precedes
 * it.
 */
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
            code_may_start_function(&grouping->finder->code, target->address) &&
            !region_at(grouping->finder, code_position(&grouping->finder->code, target->address)))
            target->flags |= BLOCK_ENTRY | BLOCK_OPEN;
    }
    return NULL;
}

static bool is_among_stubs(const struct finder *finder, uint32_t position)
{
    const struct relocation *slot = calls_stub_slot(finder, position);
    const struct region *region = region_at(finder, position);
    return slot && region &&
           (slot->kind == RELOCATION_PLT_SLOT || calls_stub_slot(finder, region->start));
}

/* The PLT is one region, in which nothing else marks a stub that only tail calls reach. */
static void mark_tail_called_stubs(const struct finder *finder, struct graph *graph)
{
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        uint32_t to = graph_successor(graph, id, EDGE_JUMP);
        struct block *target = to == NO_ID ? NULL : &graph->blocks.items[to];
        if (target && target->end == END_INDIRECT_JUMP && !(target->flags & BLOCK_ENTRY) &&
            is_among_stubs(finder, code_position(&finder->code, target->address)))
            target->flags |= BLOCK_ENTRY | BLOCK_OPEN;
    }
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

typedef void crossing_visitor(struct grouping *grouping, const struct block *source,
                              const struct edge *edge);

/* Visits the edges of those kinds that lead from one part to another. */
static void visit_crossings(struct grouping *grouping, unsigned kinds, crossing_visitor *visit)
{
    const struct graph *graph = grouping->graph;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        const struct part *part = &grouping->parts.items[block->function];
        uint32_t end =
            block->function + 1 < grouping->parts.count ? part[1].first_block : graph->blocks.count;
        FOR_EDGES(edge, graph, id)
            if ((kinds >> edge->kind & 1) && (edge->to < part->first_block || edge->to >= end))
                visit(grouping, block, edge);
    }
}

static struct part *part_of(const struct grouping *grouping, uint32_t block)
{
    return &grouping->parts.items[grouping->graph->blocks.items[block].function];
}

static void note_parent(struct grouping *grouping, const struct block *source,
                        const struct edge *edge)
{
    struct part *part = part_of(grouping, edge->to);
    /* BOLT keeps a function's old copy, whose table then leads into the new one. */
    if (edge->kind == EDGE_TABLE && part->parent != NO_ID)
        return;
    if (part->parent == NO_ID)
        part->parent = source->function;
    part->has_other_parents |= part->parent != source->function;
}

static void note_cold_signs(struct grouping *grouping, const struct block *source,
                            const struct edge *edge)
{
    struct part *to = part_of(grouping, edge->to), *from = &grouping->parts.items[source->function];
    const struct block *target = &grouping->graph->blocks.items[edge->to];
    if (edge->to != to->first_block) {
        to->looks_cold = true;
        from->looks_cold |= from->parent == target->function;
    } else if (source->end != END_JUMP) {
        /*
         * clang also makes conditional tail calls, but those go to aligned functions that return.
         */
        to->looks_cold |= !code_may_start_function(&grouping->finder->code, target->address) ||
                          !(marks_of(grouping, target) & MARK_RETURNS);
    }
}

static void find_parents(struct grouping *grouping)
{
    const unsigned jumps = 1 << EDGE_JUMP | 1 << EDGE_UNWIND;
    visit_crossings(grouping, jumps | 1 << EDGE_FALL | 1 << EDGE_RESUME, note_parent);
    visit_crossings(grouping, 1 << EDGE_TABLE, note_parent);
    visit_crossings(grouping, jumps | 1 << EDGE_TABLE, note_cold_signs);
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
    mark_tail_called_stubs(grouping->finder, graph);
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
