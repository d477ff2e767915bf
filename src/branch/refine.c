/* Splits blocks and decodes new ones, then numbers functions and edges again. */
#include "branch/refine.h"

#include <inttypes.h>
#include <stdio.h>

#include "cfg/details.h"
#include "cfg/instruction.h"

/* Where a block of the new graph comes from. */
struct origin {
    uint32_t ending; /* the old block that ends as it does, or NO_ID */
    uint64_t target; /* otherwise, of its last instruction */
};

struct refiner {
    const struct graph *old;
    const struct binary *binary;
    const address_array *starts;
    struct graph *new;
    ARRAY(struct origin) origins;
    uint32_t function_count; /* until they are numbered again, new functions follow the old */
};

static void refiner_free(struct refiner *refiner)
{
    graph_free(refiner->new);
    ARRAY_FREE(refiner->origins);
}

static uint64_t end_of(const struct block *block)
{
    return block->address + block->size;
}

static bool is_start(const struct refiner *refiner, uint64_t address)
{
    return graph_block_at(refiner->old, address) != NO_ID ||
           bsearch(&address, refiner->starts->items, refiner->starts->count, sizeof(address),
                   compare_addresses);
}

/* Fills in the extent and ending of a block, which stays empty if there is no instruction. */
static void decode_block(const struct refiner *refiner, uint64_t limit, struct block *block,
                         uint64_t *target)
{
    struct instruction instruction;
    do {
        size_t available;
        const uint8_t *bytes = binary_bytes_at(refiner->binary, end_of(block), &available);
        if (!bytes || !instruction_decode(bytes, available, end_of(block), &instruction)) {
            block->end = END_STOP;
            return;
        }
        block->size += instruction.size;
        block->instruction_count++;
        block->last_size = instruction.size;
        block->end = instruction.end;
        block->condition = instruction.condition;
        *target = instruction.target;
    } while (block->end == END_FALL && end_of(block) != limit && !is_start(refiner, end_of(block)));
}

static struct error *add_decoded_block(struct refiner *refiner, uint64_t address)
{
    uint32_t within_id = graph_block_containing(refiner->old, address);
    const struct block *within = within_id == NO_ID ? NULL : &refiner->old->blocks.items[within_id];
    struct block block = {
        .address = address, .first_safe = NO_ID, .first_emulated = NO_ID, .flags = BLOCK_OPEN};
    struct origin origin = {.ending = NO_ID};
    decode_block(refiner, within ? end_of(within) : 0, &block, &origin.target);
    if (!block.size)
        return NULL;
    if (within && within->address == address)
        block.flags = within->flags & ~(BLOCK_UNRESOLVED | BLOCK_END_EMULATED);
    if (within && end_of(within) == end_of(&block) && within->end == block.end) {
        origin.ending = within_id;
        block.flags |= within->flags & BLOCK_UNRESOLVED;
    } else if (block.end == END_INDIRECT_JUMP) {
        block.flags |= BLOCK_UNRESOLVED;
    }
    uint32_t count = refiner->new->blocks.count;
    const struct block *neighbour = within ?: count ? &refiner->new->blocks.items[count - 1] : NULL;
    if (neighbour && end_of(neighbour) >= address) {
        block.function = neighbour->function;
    } else {
        block.function = refiner->function_count++;
        block.flags |= BLOCK_ENTRY;
    }
    TRY(ARRAY_PUSH(refiner->origins, origin));
    return ARRAY_PUSH(refiner->new->blocks, block);
}

static struct error *add_blocks(struct refiner *refiner)
{
    const uint64_t *start = refiner->starts->items, *last = start + refiner->starts->count;
    for (uint32_t id = 0; id < refiner->old->blocks.count; id++) {
        const struct block *block = &refiner->old->blocks.items[id];
        for (; start < last && *start <= block->address; start++)
            if (*start < block->address)
                TRY(add_decoded_block(refiner, *start));
        uint32_t count = refiner->new->blocks.count;
        if (start < last && *start < end_of(block))
            TRY(add_decoded_block(refiner, block->address));
        if (refiner->new->blocks.count == count) {
            TRY(ARRAY_PUSH(refiner->origins, (struct origin){.ending = id}));
            TRY(ARRAY_PUSH(refiner->new->blocks, *block));
        }
    }
    for (; start < last; start++)
        TRY(add_decoded_block(refiner, *start));
    return NULL;
}

static struct error *add_edge(struct graph *graph, uint64_t address, enum edge_kind kind)
{
    uint32_t to = graph_block_at(graph, address);
    return to == NO_ID ? NULL : ARRAY_PUSH(graph->edges, (struct edge){to, kind});
}

static struct error *add_edges(struct refiner *refiner, uint32_t id)
{
    struct graph *graph = refiner->new;
    struct block *block = &graph->blocks.items[id];
    struct origin origin = refiner->origins.items[id];
    block->first_edge = graph->edges.count;
    if (origin.ending != NO_ID) {
        FOR_EDGES(edge, refiner->old, origin.ending)
            TRY(add_edge(graph, refiner->old->blocks.items[edge->to].address, edge->kind));
        return NULL;
    }
    if (block->end == END_FALL || block->end == END_BRANCH)
        TRY(add_edge(graph, end_of(block), EDGE_FALL));
    if (block->end == END_JUMP || block->end == END_BRANCH || block->end == END_CALL)
        TRY(add_edge(graph, origin.target, block->end == END_CALL ? EDGE_CALL : EDGE_JUMP));
    if (block->end == END_CALL || block->end == END_INDIRECT_CALL || block->end == END_SYSTEM)
        TRY(add_edge(graph, end_of(block), EDGE_RESUME));
    return NULL;
}

static struct error *add_functions(struct refiner *refiner)
{
    const struct graph *old = refiner->old;
    struct graph *graph = refiner->new;
    AUTO_FREE uint32_t *numbers = NULL;
    TRY(ALLOCATE(numbers, refiner->function_count));
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        struct function function = {0};
        if (block->function < old->functions.count) {
            function = old->functions.items[block->function];
            if (old->blocks.items[function.entry].address != block->address)
                continue;
        } else if (block->flags & BLOCK_ENTRY) {
            char name[sizeof("sub_") + 16];
            snprintf(name, sizeof(name), "sub_%" PRIx64, block->address);
            TRY(graph_add_text(graph, name, &function.name));
        } else {
            continue;
        }
        function.entry = id;
        numbers[block->function] = graph->functions.count;
        TRY(ARRAY_PUSH(graph->functions, function));
    }
    ARRAY_FOR(block, graph->blocks)
        block->function = numbers[block->function];
    return NULL;
}

/* What is left of a range that was unexplained. */
static struct error *add_unexplained(struct graph *graph, struct range range)
{
    uint64_t from = range.address, end = range.address + range.size;
    uint32_t id = from ? ARRAY_COUNT_UP_TO(graph->blocks, address, from - 1) : 0;
    for (; id < graph->blocks.count && graph->blocks.items[id].address < end; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (block->address > from)
            TRY(ARRAY_PUSH(graph->unexplained, (struct range){from, block->address - from}));
        if (end_of(block) > from)
            from = end_of(block);
    }
    return from < end ? ARRAY_PUSH(graph->unexplained, (struct range){from, end - from}) : NULL;
}

struct error *graph_refine(const struct graph *old, const struct binary *binary,
                           const address_array *starts, struct graph **result)
{
    CLEANUP(refiner_free)
    struct refiner refiner = {
        .old = old, .binary = binary, .starts = starts, .function_count = old->functions.count};
    TRY(ALLOCATE(refiner.new, 1));
    struct graph *graph = refiner.new;
    *graph = (struct graph){
        .analyser_version = old->analyser_version, .base = old->base, .end = old->end};
    put_bytes(&graph->texts, old->texts.bytes, old->texts.size);
    TRY(buffer_check(&graph->texts));
    TRY(add_blocks(&refiner));
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        TRY(add_edges(&refiner, id));
    TRY(add_functions(&refiner));
    ARRAY_FOR(range, old->unexplained)
        TRY(add_unexplained(graph, *range));
    TRY(graph_add_details(graph, binary));
    *result = TAKE(refiner.new);
    return NULL;
}
