/* Recordings and analyses as JSON, one block a line. */
#include "report/export/json.h"

#include <inttypes.h>

#include "base/escape.h"
#include "report/export/digits.h"
#include "report/export/export.h"

static void print_address(FILE *out, uint64_t address)
{
    fputs_unlocked("\"0x", out);
    print_hex(out, address);
    putc_unlocked('"', out);
}

static void print_count(FILE *out, const char *key, uint64_t count, bool is_known)
{
    fputs_unlocked(key, out);
    if (is_known)
        print_decimal(out, count);
    else
        fputs_unlocked("null", out);
}

static void print_results(FILE *out, const struct module *module, uint32_t block)
{
    static const char *const states[] = {
        [STATE_NOT_COVERED] = ", \"state\": \"not_covered\"",
        [STATE_COVERED] = ", \"state\": \"covered\"",
        [STATE_UNKNOWN] = ", \"state\": \"unknown\"",
        [STATE_EXCLUDED] = ", \"state\": \"excluded\"",
        [STATE_AT_LEAST] = ", \"state\": \"covered\", \"at_least\": true",
    };
    enum block_state state = module->states[block];
    bool is_known = state != STATE_UNKNOWN && state != STATE_EXCLUDED;
    print_count(out, ", \"count\": ", module->counts[block], is_known);
    fputs_unlocked(states[state], out);
    if (!module->taken || module->graph->blocks.items[block].end != END_BRANCH)
        return;
    uint64_t taken = module->taken[block], not_taken = module->not_taken[block];
    print_count(out, ", \"taken\": ", taken, is_known && taken != COUNT_UNKNOWN);
    print_count(out, ", \"not_taken\": ", not_taken, is_known && not_taken != COUNT_UNKNOWN);
}

static void print_structure(FILE *out, const struct graph *graph, uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    fputs_unlocked(", \"probe\": ", out);
    if (block->first_safe == NO_ID)
        fputs_unlocked("null", out);
    else
        print_address(out, block->address + block->first_safe);
    fputs_unlocked(", \"successors\": [", out);
    const char *separator = "";
    FOR_EDGES(edge, graph, id) {
        fputs_unlocked(separator, out);
        print_address(out, graph->blocks.items[edge->to].address);
        separator = ", ";
    }
    putc_unlocked(']', out);
}

/* Neighbours mostly share a function, so its name is escaped once for all of them. */
static struct error *quote_name(const char *name, char **quoted)
{
    free(TAKE(*quoted));
    size_t size;
    FILE *memory = open_memstream(quoted, &size);
    if (!memory)
        return error_no_memory();
    escape_json(memory, name);
    return fclose(memory) || !*quoted ? error_no_memory() : NULL;
}

/* `module` holds the results, or is NULL. */
static struct error *print_blocks(FILE *out, const struct graph *graph, const struct module *module)
{
    AUTO_FREE char *name = NULL;
    fputs(",\n   \"blocks\": [", out);
    for (uint32_t id = 0; id < graph->blocks.count && !ferror_unlocked(out); id++) {
        const struct block *block = &graph->blocks.items[id];
        if (!id || block->function != block[-1].function)
            TRY(quote_name(graph_function_name(graph, block->function), &name));
        fputs_unlocked(id ? ",\n    {\"addr\": " : "\n    {\"addr\": ", out);
        print_address(out, block->address);
        print_count(out, ", \"size\": ", block->size, true);
        fputs_unlocked(", \"function\": ", out);
        fputs_unlocked(name, out);
        if (module)
            print_results(out, module, id);
        else
            print_structure(out, graph, id);
        putc_unlocked('}', out);
    }
    putc(']', out);
    return NULL;
}

static void print_doubts(FILE *out, const struct graph *graph)
{
    fputs(",\n   \"unexplained\": [", out);
    ARRAY_FOR(range, graph->unexplained)
        fprintf(out, "%s\n    {\"addr\": \"0x%" PRIx64 "\", \"size\": %" PRIu64 "}",
                range == graph->unexplained.items ? "" : ",", range->address, range->size);
    fputs("],\n   \"unresolved\": [", out);
    const char *separator = "";
    ARRAY_FOR(block, graph->blocks) {
        if (!(block->flags & BLOCK_UNRESOLVED))
            continue;
        fputs(separator, out);
        print_address(out, block->address + block->size - block->last_size);
        separator = ", ";
    }
    putc(']', out);
}

static struct error *print_module(FILE *out, const char *path, const struct identity *identity,
                                  const struct graph *graph, const struct module *results)
{
    char build_id[2 * BUILD_ID_MAX_SIZE + 1], content_hash[2 * CONTENT_HASH_SIZE + 1];
    format_hex(build_id, identity->build_id, identity->build_id_size);
    format_hex(content_hash, identity->content_hash, CONTENT_HASH_SIZE);
    fputs("\n  {\"path\": ", out);
    escape_json(out, path);
    fprintf(out, ",\n   \"build_id\": \"%s\", \"content_hash\": \"%s\"", build_id, content_hash);
    TRY(print_blocks(out, graph, results));
    print_doubts(out, graph);
    putc('}', out);
    return NULL;
}

struct error *json_write_analysis(FILE *out, const struct binary *binary, const struct graph *graph)
{
    fputs("{\"modules\": [", out);
    TRY(print_module(out, binary->path, &binary->identity, graph, NULL));
    fputs("]}\n", out);
    return NULL;
}

static void print_crash(FILE *out, const struct recording *recording, const struct crash *crash)
{
    fprintf(out, "\n  {\"process\": %u, \"signal\": %u, \"module\": ", crash->process,
            crash->signal);
    if (crash->module == NO_ID) {
        fputs("null, \"addr\": null, \"block\": null, \"function\": null}", out);
        return;
    }
    const struct module *module = &recording->modules.items[crash->module];
    escape_json(out, module->path);
    fprintf(out, ", \"addr\": \"0x%" PRIx64 "\", \"block\": ", crash->address);
    uint32_t id = graph_block_containing(module->graph, crash->address);
    if (id == NO_ID) {
        fputs("null, \"function\": null}", out);
        return;
    }
    const struct block *block = &module->graph->blocks.items[id];
    fprintf(out, "\"0x%" PRIx64 "\", \"function\": ", block->address);
    escape_json(out, graph_function_name(module->graph, block->function));
    putc('}', out);
}

static void print_run(FILE *out, const struct recording *recording)
{
    fprintf(out, "{\"complete\": %s, \"mode\": \"%s\", \"engine\": ",
            recording_is_complete(recording) ? "true" : "false", mode_name(recording->mode));
    escape_json(out, recording->engine);
    fputs(",\n \"command\": [", out);
    ARRAY_FOR(word, recording->command) {
        fputs(word == recording->command.items ? "" : ", ", out);
        escape_json(out, *word);
    }
    print_count(out, "],\n \"wait_status\": ", (uint32_t)recording->wait_status,
                recording->has_wait_status);
    fputs(",\n \"gaps\": [", out);
    ARRAY_FOR(gap, recording->gaps) {
        fputs(gap == recording->gaps.items ? "\n  " : ",\n  ", out);
        escape_json(out, gap->description);
    }
    fputs("],\n \"crashes\": [", out);
    ARRAY_FOR(crash, recording->crashes) {
        fputs(crash == recording->crashes.items ? "" : ",", out);
        print_crash(out, recording, crash);
    }
    putc(']', out);
}

struct error *export_json(FILE *out, const struct export_job *job)
{
    print_run(out, job->recording);
    fputs(",\n \"modules\": [", out);
    for (uint32_t index = 0; index < job->modules.count; index++) {
        const struct module *module = export_module(job, index);
        fputs(index ? "," : "", out);
        TRY(print_module(out, module->path, &module->identity, module->graph, module));
    }
    fputs("]}\n", out);
    return NULL;
}
