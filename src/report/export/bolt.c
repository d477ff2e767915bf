/*
 * BOLT's branch profile (.fdata): how often each edge was followed, between places named by symbol
 * and offset. Direct edges and pairs are measured. What they leave of the counts goes to the
 * edges of jump tables, and then to calls from and to unknown places.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/name_set.h"
#include "binary/debug_file.h"
#include "binary/symbols.h"
#include "report/export/export.h"

struct profile {
    FILE *out;
    const struct module *module;
    symbol_array symbols;
    uint32_t *ordinals;  /* for each symbol: its rank among the local ones of that name, or 0 */
    uint64_t *unclaimed; /* for each block: the arrivals that no written edge accounts for */
    uint64_t *unpaired;  /* for each block: its count, less that of its pairs */
    bool *is_leader;     /* for each block: BOLT starts one of its own there */
};

static void profile_free(struct profile *profile)
{
    free(profile->symbols.items);
    free(profile->ordinals);
    free(profile->unclaimed);
    free(profile->unpaired);
    free(profile->is_leader);
}

/* BOLT tells local symbols of one name apart as NAME/1, NAME/2 and so on, by address. */
static struct error *number_locals(struct profile *profile)
{
    CLEANUP(name_set_free) struct name_set names = {0};
    AUTO_FREE uint32_t *seen = NULL;
    TRY(ALLOCATE(seen, profile->symbols.count));
    TRY(ALLOCATE(profile->ordinals, profile->symbols.count));
    for (uint32_t index = 0; index < profile->symbols.count; index++) {
        if (profile->symbols.items[index].is_global)
            continue;
        uint32_t name;
        TRY(name_set_add(&names, profile->symbols.items[index].name, &name));
        profile->ordinals[index] = ++seen[name];
    }
    return NULL;
}

/* NULL outside functions, and for a name that would break the file's lines. */
static const struct symbol *function_at(const struct profile *profile, uint64_t address)
{
    const struct symbol *symbol = symbols_containing(&profile->symbols, address);
    return symbol && symbol->kind <= SYMBOL_RESOLVER && !strchr(symbol->name, '\n') ? symbol : NULL;
}

static void print_place(const struct profile *profile, const struct symbol *symbol,
                        uint64_t address)
{
    if (!symbol) {
        fputs("0 [unknown] 0 ", profile->out);
        return;
    }
    fputs("1 ", profile->out);
    for (const char *at = symbol->name; *at; at++) {
        if (*at == ' ' || *at == '\\')
            putc_unlocked('\\', profile->out);
        putc_unlocked(*at, profile->out);
    }
    uint32_t ordinal = profile->ordinals[symbol - profile->symbols.items];
    if (ordinal)
        fprintf(profile->out, "/%u", ordinal);
    fprintf(profile->out, " %" PRIx64 " ", address - symbol->address);
}

/* Either block may be NO_ID, for code that is not known. */
static void print_edge(const struct profile *profile, uint32_t from, uint32_t to, uint64_t count)
{
    const struct block *blocks = profile->module->graph->blocks.items;
    uint64_t source =
        from == NO_ID ? 0 : blocks[from].address + blocks[from].size - blocks[from].last_size;
    uint64_t target = to == NO_ID ? 0 : blocks[to].address;
    const struct symbol *caller = from == NO_ID ? NULL : function_at(profile, source);
    const struct symbol *callee = to == NO_ID ? NULL : function_at(profile, target);
    if (!count || (!caller && !callee))
        return;
    print_place(profile, caller, source);
    print_place(profile, callee, target);
    fprintf(profile->out, "0 %" PRIu64 "\n", MIN(count, INT64_MAX));
}

/* COUNT_UNKNOWN for an edge that the recording does not measure. */
static uint64_t measured_count(const struct module *module, uint32_t block, const struct edge *edge)
{
    if (edge->kind != EDGE_FALL && edge->kind != EDGE_JUMP && edge->kind != EDGE_CALL)
        return COUNT_UNKNOWN;
    if (module->graph->blocks.items[block].end != END_BRANCH)
        return module->counts[block];
    return (edge->kind == EDGE_JUMP ? module->taken : module->not_taken)[block];
}

static void print_measured_edges(struct profile *profile)
{
    const struct graph *graph = profile->module->graph;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        FOR_EDGES(edge, graph, block) {
            profile->is_leader[edge->to] |= edge->kind == EDGE_JUMP || edge->kind == EDGE_TABLE;
            uint64_t count = measured_count(profile->module, block, edge);
            if (count == COUNT_UNKNOWN)
                continue;
            print_edge(profile, block, edge->to, count);
            profile->unclaimed[edge->to] -= MIN(count, profile->unclaimed[edge->to]);
        }
    }
}

static void print_pairs(struct profile *profile)
{
    const struct graph *graph = profile->module->graph;
    ARRAY_FOR(pair, profile->module->pairs) {
        uint32_t from = graph_block_containing(graph, pair->from);
        uint32_t to = graph_block_at(graph, pair->to);
        if (from == NO_ID || to == NO_ID)
            continue;
        print_edge(profile, from, to, pair->count);
        profile->unpaired[from] -= MIN(pair->count, profile->unpaired[from]);
        profile->unclaimed[to] -= MIN(pair->count, profile->unclaimed[to]);
    }
}

/* Gives each edge of that kind as many of its target's other arrivals as its source allows. */
static void print_derived_edges(struct profile *profile, enum edge_kind kind)
{
    const struct graph *graph = profile->module->graph;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        uint64_t departures =
            (kind == EDGE_TABLE ? profile->unpaired : profile->module->counts)[block];
        FOR_EDGES(edge, graph, block) {
            if (edge->kind != kind)
                continue;
            uint64_t count = MIN(departures, profile->unclaimed[edge->to]);
            departures -= count;
            profile->unclaimed[edge->to] -= count;
            /* Calls do not end BOLT's blocks. */
            if (kind != EDGE_RESUME || profile->is_leader[edge->to])
                print_edge(profile, block, edge->to, count);
        }
    }
}

/* Unpaired calls, and those from other modules: how often is known, but not who called whom. */
static void print_other_calls(const struct profile *profile)
{
    const struct graph *graph = profile->module->graph;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (block->flags & BLOCK_ENTRY)
            print_edge(profile, NO_ID, id, profile->unclaimed[id]);
        if (block->end == END_INDIRECT_CALL)
            print_edge(profile, id, NO_ID, profile->unpaired[id]);
    }
}

static struct error *check_job(const struct export_job *job)
{
    if (job->recording->mode == MODE_HIT)
        return error_new(ERROR_INVALID,
                         "%s is a hit recording, and a profile needs counts. "
                         "Record with --mode count",
                         job->path);
    if (job->modules.count != 1)
        return error_new(ERROR_INVALID,
                         "a BOLT profile is for one module, not %u. Choose one with -m",
                         job->modules.count);
    return NULL;
}

struct error *export_bolt(FILE *out, const struct export_job *job)
{
    TRY(check_job(job));
    const struct module *module = export_module(job, 0);
    AUTO(binary) binary = NULL;
    TRY(binary_locate(module->path, &module->identity, &job->places, &binary));
    if (!debug_section(binary->elf, ".symtab"))
        return error_new(ERROR_NOT_FOUND,
                         "%s is stripped, and BOLT names functions by symbol. "
                         "Give the file from before stripping with --binary",
                         binary->path);
    export_warn_of_doubt(job, "the profile counts them as cold");

    CLEANUP(profile_free) struct profile profile = {.out = out, .module = module};
    uint32_t block_count = module->graph->blocks.count;
    TRY(symbols_read(binary, &profile.symbols));
    TRY(number_locals(&profile));
    TRY(ALLOCATE(profile.is_leader, block_count));
    TRY(ALLOCATE(profile.unclaimed, block_count));
    memcpy(profile.unclaimed, module->counts, block_count * sizeof(*module->counts));
    TRY(ALLOCATE(profile.unpaired, block_count));
    memcpy(profile.unpaired, module->counts, block_count * sizeof(*module->counts));
    print_measured_edges(&profile);
    print_pairs(&profile);
    print_derived_edges(&profile, EDGE_RESUME);
    print_derived_edges(&profile, EDGE_TABLE);
    print_other_calls(&profile);
    return NULL;
}
