/* The order of the block finder's steps: from what is certain to what needs evidence. */
#include "cfg/analyse.h"

#include "binary/go_functions.h"
#include "cfg/finder/finder.h"
#include "cfg/main_function.h"

enum {
    BASE_ALIGNMENT = 4096, /* the smallest page: a graph does not depend on the host */
    ROUND_LIMIT = 8,
};

static void finder_free(struct finder *finder)
{
    free(finder->symbols.items);
    free(finder->go_functions.items);
    free(finder->relocations.items);
    unwind_tables_free(&finder->unwind);
    code_free(&finder->code);
    free(finder->regions.items);
    free(finder->data_starts);
    ARRAY_FOR(jump, finder->jumps)
        free(jump->targets.items);
    free(finder->jumps.items);
    free(finder->pointers.items);
    free(finder->roots.items);
    free(finder->callbacks.items);
    free(finder->sequences.items);
    free(finder->exclusive_stores.items);
    free(finder->exclusive_leaders.items);
    free(finder->unwalked.items);
    free(finder->returning.items);
    free(finder->doubted_calls.items);
    free(finder->trial_marks);
}

/* Objects end where the next symbol starts at the latest, so that no byte is marked often. */
static void mark_objects(struct finder *finder)
{
    const symbol_array *symbols = &finder->symbols;
    ARRAY_FOR(symbol, *symbols) {
        if (symbol->kind != SYMBOL_OBJECT || symbol != symbols_at(symbols, symbol->address))
            continue;
        uint32_t next = ARRAY_COUNT_UP_TO(*symbols, address, symbol->address);
        uint64_t room =
            next < symbols->count ? symbols->items[next].address - symbol->address : UINT64_MAX;
        code_mark_bytes(&finder->code, symbol->address, symbol->size < room ? symbol->size : room,
                        MARK_DATA);
    }
}

static struct error *read_file(struct finder *finder)
{
    const struct binary *binary = finder->binary;
    TRY(code_init(&finder->code, binary));
    TRY(ALLOCATE(finder->trial_marks, finder->code.size));
    TRY(symbols_read(binary, &finder->symbols));
    TRY(go_functions_read(binary, &finder->go_functions));
    TRY(relocations_read(binary, &finder->relocations));
    TRY(unwind_tables_read(binary, &finder->unwind));
    ARRAY_FOR(relocation, finder->relocations)
        code_mark_bytes(&finder->code, relocation->address, relocation->size, MARK_RELOCATED);
    mark_objects(finder);
    return regions_collect(finder);
}

/* Landing pads that no call leads to serve signals, or calls that cannot be reached. */
static struct error *add_remaining_pads(struct finder *finder)
{
    ARRAY_FOR(site, finder->unwind.call_sites)
        TRY(descent_reach(finder, calls_pad_position(finder, site), MARK_OPEN | MARK_LANDING_PAD));
    return descent_run(finder);
}

/* A jump that was resolved early has to be looked at again, since more paths to it are known now.
 */
static struct error *complete(struct finder *finder)
{
    for (unsigned round = 0; round < ROUND_LIMIT; round++) {
        uint64_t before = finder->walked_size;
        TRY(tables_resolve(finder, 0));
        TRY(descent_finish(finder));
        TRY(pointers_follow(finder));
        if (finder->walked_size == before)
            break;
    }
    return NULL;
}

static struct error *find_code(struct finder *finder, const address_array *starts)
{
    TRY(roots_add(finder));
    ARRAY_FOR(start, *starts)
        TRY(roots_add_certain(finder, code_position(&finder->code, *start), MARK_OPEN));
    TRY(descent_run(finder));
    TRY(add_remaining_pads(finder));
    TRY(complete(finder));
    uint64_t before = finder->walked_size;
    TRY(gaps_fill(finder));
    if (finder->walked_size != before)
        TRY(pointers_follow(finder));
    descent_show_progress(finder, true);
    return NULL;
}

static void set_extent(struct graph *graph, const struct binary *binary)
{
    graph->base = binary->segments.items[0].address / BASE_ALIGNMENT * BASE_ALIGNMENT;
    ARRAY_FOR(segment, binary->segments)
        if (segment->address + segment->memory_size > graph->end)
            graph->end = segment->address + segment->memory_size;
}

struct error *analyse_binary_with_starts(const struct binary *binary, const address_array *starts,
                                         const struct observer *observer, struct graph **result)
{
    CLEANUP(finder_free) struct finder finder = {.binary = binary, .observer = observer};
    AUTO(graph) graph = calloc(1, sizeof(*graph));
    if (!graph)
        return error_no_memory();
    graph->analyser_version = ANALYSER_VERSION;
    graph->architecture = binary->architecture;
    set_extent(graph, binary);
    TRY(read_file(&finder));
    TRY(sweep_code(&finder));
    TRY(find_code(&finder, starts));
    TRY(gaps_report(&finder, graph));
    restartable_cut(&finder);
    TRY(exclusive_protect(&finder));
    TRY(blocks_build(&finder, graph));
    TRY(evidence_weigh(&finder, graph));
    restartable_flag(&finder, graph);
    exclusive_flag(&finder, graph);
    TRY(functions_build(&finder, graph));
    TRY(main_function_name(&finder, graph));
    *result = TAKE(graph);
    return NULL;
}

struct error *analyse_binary(const struct binary *binary, const struct observer *observer,
                             struct graph **result)
{
    return analyse_binary_with_starts(binary, &(address_array){0}, observer, result);
}
