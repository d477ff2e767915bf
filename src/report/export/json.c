/* Recordings and analyses as JSON, one block a line. */
#include "report/export/json.h"

#include "base/json.h"
#include "report/export/export.h"

static void write_count(struct json *json, const char *key, uint64_t count, bool is_known)
{
    if (is_known)
        json_unsigned(json, key, count);
    else
        json_null(json, key);
}

static void write_results(struct json *json, const struct module *module, uint32_t block)
{
    static const char *const states[] = {
        [STATE_NOT_COVERED] = "not_covered", [STATE_COVERED] = "covered",
        [STATE_UNKNOWN] = "unknown",         [STATE_EXCLUDED] = "excluded",
        [STATE_AT_LEAST] = "covered",
    };
    enum block_state state = module->states[block];
    bool is_known = state_is_observed(state);
    write_count(json, "count", module->counts[block], is_known);
    json_string(json, "state", states[state]);
    if (state == STATE_AT_LEAST)
        json_bool(json, "at_least", true);
    if (!module->taken || module->graph->blocks.items[block].end != END_BRANCH)
        return;
    uint64_t taken = module->taken[block], not_taken = module->not_taken[block];
    write_count(json, "taken", taken, is_known && taken != COUNT_UNKNOWN);
    write_count(json, "not_taken", not_taken, is_known && not_taken != COUNT_UNKNOWN);
}

static void write_structure(struct json *json, const struct graph *graph, uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    if (block->first_safe == NO_ID)
        json_null(json, "probe");
    else
        json_address(json, "probe", block->address + block->first_safe);
    json_string(json, "evidence", evidence_name(block_evidence(block)));
    json_begin_array(json, "successors");
    FOR_EDGES(edge, graph, id)
        json_address(json, NULL, graph->blocks.items[edge->to].address);
    json_end(json);
}

/* `module` holds the results, or is NULL. */
static void write_blocks(struct json *json, const struct graph *graph, const struct module *module)
{
    json_begin_array(json, "blocks");
    for (uint32_t id = 0; id < graph->blocks.count && !ferror_unlocked(json->out); id++) {
        const struct block *block = &graph->blocks.items[id];
        json_begin_object(json, NULL);
        json_address(json, "addr", block->address);
        json_unsigned(json, "size", block->size);
        json_string(json, "function", graph_function_name(graph, block->function));
        if (module)
            write_results(json, module, id);
        else
            write_structure(json, graph, id);
        json_end(json);
    }
    json_end(json);
}

static void write_doubts(struct json *json, const struct graph *graph)
{
    json_begin_array(json, "unexplained");
    ARRAY_FOR(range, graph->unexplained) {
        json_begin_object(json, NULL);
        json_address(json, "addr", range->address);
        json_unsigned(json, "size", range->size);
        json_end(json);
    }
    json_end(json);
    json_begin_array(json, "unresolved");
    ARRAY_FOR(block, graph->blocks)
        if (block->flags & BLOCK_UNRESOLVED)
            json_address(json, NULL, block->address + block->size - block->last_size);
    json_end(json);
}

static void write_module(struct json *json, const char *path, const struct identity *identity,
                         const struct graph *graph, const struct module *results)
{
    char build_id[2 * BUILD_ID_MAX_SIZE + 1], content_hash[2 * CONTENT_HASH_SIZE + 1];
    format_hex(build_id, identity->build_id, identity->build_id_size);
    format_hex(content_hash, identity->content_hash, CONTENT_HASH_SIZE);
    json_begin_object(json, NULL);
    json_string(json, "path", path);
    json_string(json, "architecture", abis[graph->architecture].name);
    json_string(json, "build_id", build_id);
    json_string(json, "content_hash", content_hash);
    write_blocks(json, graph, results);
    write_doubts(json, graph);
    json_end(json);
}

struct error *json_write_analysis(FILE *out, const struct binary *binary, const struct graph *graph)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "modules");
    write_module(&json, binary->path, &binary->identity, graph, NULL);
    json_end(&json);
    json_end(&json);
    return NULL;
}

static void write_crash(struct json *json, const struct recording *recording,
                        const struct crash *crash)
{
    const struct module *module =
        crash->module == NO_ID ? NULL : &recording->modules.items[crash->module];
    uint32_t id = module ? graph_block_containing(module->graph, crash->address) : NO_ID;
    const struct block *block = id == NO_ID ? NULL : &module->graph->blocks.items[id];
    json_begin_object(json, NULL);
    json_unsigned(json, "process", crash->process);
    json_unsigned(json, "signal", crash->signal);
    json_string(json, "module", module ? module->path : NULL);
    if (module)
        json_address(json, "addr", crash->address);
    else
        json_null(json, "addr");
    if (block)
        json_address(json, "block", block->address);
    else
        json_null(json, "block");
    json_string(json, "function",
                block ? graph_function_name(module->graph, block->function) : NULL);
    json_end(json);
}

void json_write_run(struct json *json, const struct recording *recording)
{
    json_string(json, "mode", mode_name(recording->mode));
    json_string(json, "engine", recording->engine);
    json_string(json, "label", recording->label);
    json_begin_array(json, "command");
    ARRAY_FOR(word, recording->command)
        json_string(json, NULL, *word);
    json_end(json);
    json_begin_array(json, "gaps");
    ARRAY_FOR(gap, recording->gaps)
        json_string(json, NULL, gap->description);
    json_end(json);
}

struct error *export_json(FILE *out, const struct export_job *job)
{
    const struct recording *recording = job->recording;
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_bool(&json, "complete", recording_is_complete(recording));
    json_write_run(&json, recording);
    write_count(&json, "wait_status", (uint32_t)recording->wait_status, recording->has_wait_status);
    json_begin_array(&json, "crashes");
    ARRAY_FOR(crash, recording->crashes)
        write_crash(&json, recording, crash);
    json_end(&json);
    json_begin_array(&json, "modules");
    for (uint32_t index = 0; index < job->modules.count; index++) {
        const struct module *module = export_module(job, index);
        write_module(&json, module->path, &module->identity, module->graph, module);
    }
    json_end(&json);
    json_end(&json);
    return NULL;
}
