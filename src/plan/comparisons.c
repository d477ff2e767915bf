/* Knows a call that compares by its callee's name, and guesses where there is none. */
#include "plan/comparisons.h"

#include <fnmatch.h>
#include <string.h>

#include "binary/relocations.h"
#include "plan/map_slots.h"

enum {
    NO_KIND = -1
};

/* The first that fits counts. */
static const struct {
    const char *glob;
    enum comparison_kind kind;
} callees[] = {
    {"*memcmp*", COMPARISON_MEMORY},   {"*bcmp*", COMPARISON_MEMORY},
    {"*strn*cmp*", COMPARISON_MEMORY}, {"*str*cmp*", COMPARISON_STRINGS},
    {"*str*str*", COMPARISON_STRINGS}, {"*strcoll*", COMPARISON_STRINGS},
    {"*cmp*", COMPARISON_UNKNOWN},     {"*compare*", COMPARISON_UNKNOWN},
    {"*equal*", COMPARISON_UNKNOWN},   {"*prefix*", COMPARISON_UNKNOWN},
};

struct search {
    const struct graph *graph;
    const struct binary *binary;
    relocation_array relocations;
    bool *has_call; /* for each function */
};

static void release_search(struct search *search)
{
    free(search->relocations.items);
    free(search->has_call);
}

/* Mangled names of C++ are full of "str". */
static int kind_of_name(const char *name)
{
    for (size_t index = 0; name && index < LENGTH_OF(callees); index++)
        if (fnmatch(callees[index].glob, name, FNM_CASEFOLD) == 0 &&
            (callees[index].kind == COMPARISON_UNKNOWN || strncmp(name, "_Z", 2) != 0))
            return callees[index].kind;
    return NO_KIND;
}

/* Without a name, a function that calls no other may compare. So may a static program's ifunc. */
static int kind_of_callee(const struct search *search, uint32_t callee)
{
    const struct graph *graph = search->graph;
    if (callee == NO_ID || !(graph->blocks.items[callee].flags & BLOCK_ENTRY))
        return NO_KIND;
    uint32_t function = graph->blocks.items[callee].function;
    if (graph->functions.items[function].flags & FUNCTION_NAMED)
        return kind_of_name(graph_function_name(graph, function));
    return search->has_call[function] ? NO_KIND : COMPARISON_UNKNOWN;
}

static int kind_of_call(const struct search *search, uint32_t id, const uint8_t *bytes)
{
    const struct block *block = &search->graph->blocks.items[id];
    if (block->end == END_CALL || block->end == END_JUMP)
        return kind_of_callee(
            search,
            graph_successor(search->graph, id, block->end == END_CALL ? EDGE_CALL : EDGE_JUMP));
    uint32_t offset = block->size - block->last_size;
    struct instruction call;
    if (block->end != END_INDIRECT_CALL ||
        !instruction_decode(bytes + offset, block->last_size, block->address + offset, &call))
        return NO_KIND;
    const struct relocation *slot = relocations_at(&search->relocations, call.data);
    return call.data_offset && slot ? kind_of_name(slot->name) : NO_KIND;
}

static bool guards_table(const struct graph *graph, uint32_t id)
{
    FOR_EDGES(edge, graph, id)
        if (graph->blocks.items[edge->to].end == END_INDIRECT_JUMP &&
            graph_successor(graph, edge->to, EDGE_TABLE) != NO_ID)
            return true;
    return false;
}

static struct error *list_block(const struct search *search, uint32_t id,
                                comparison_array *comparisons)
{
    const struct block *block = &search->graph->blocks.items[id];
    size_t available = 0;
    const uint8_t *bytes = binary_bytes_at(search->binary, block->address, &available);
    if (available < block->size)
        return NULL;
    struct block_comparison found[BLOCK_COMPARISONS_MAX];
    unsigned count = comparisons_find(bytes, block->size, block->address, found);
    for (unsigned index = 0; index < count; index++) {
        struct comparison *comparison = &found[index].comparison;
        if (index + 1 == count && comparison->operands[1].kind == OPERAND_CONSTANT &&
            comparison->operands[1].offset <= UINT16_MAX && guards_table(search->graph, id)) {
            comparison->kind = COMPARISON_CASES;
            comparison->relation = RELATION_EQUAL;
        }
        TRY(ARRAY_PUSH(*comparisons, (struct module_comparison){found[index], id}));
    }
    int kind = kind_of_call(search, id, bytes);
    if (kind == NO_KIND)
        return NULL;
    struct block_comparison call = {comparison_of_call(kind), block->size - block->last_size, 0};
    return ARRAY_PUSH(*comparisons, (struct module_comparison){call, id});
}

struct error *comparisons_list(const struct plan *plan, const struct binary *binary,
                               comparison_array *comparisons)
{
    const struct graph *graph = plan->graph;
    CLEANUP(release_search) struct search search = {.graph = graph, .binary = binary};
    TRY(relocations_read(binary, &search.relocations));
    TRY(ALLOCATE(search.has_call, graph->functions.count));
    ARRAY_FOR(block, graph->blocks)
        search.has_call[block->function] |=
            block->end == END_CALL || block->end == END_INDIRECT_CALL;
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        if (map_has_block(plan, id))
            TRY(list_block(&search, id, comparisons));
    return NULL;
}
