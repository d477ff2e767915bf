/* A validation as JSON. docs/formats.md lists the fields. */
#include "base/json.h"

#include "report/validation/validation.h"

/* The members that name a block. */
static void write_block(struct json *json, const struct module *module, uint32_t id)
{
    const struct graph *graph = module->graph;
    const struct block *block = &graph->blocks.items[id];
    json_string(json, "function", graph_function_name(graph, block->function));
    json_address(json, "addr", block->address);
    json_string(json, "module", module->path);
    if (graph->lines.count && graph->lines.items[id].line) {
        json_string(json, "file", graph_text(graph, graph->lines.items[id].file));
        json_unsigned(json, "line", graph->lines.items[id].line);
    }
}

static void write_address(struct json *json, const char *key, const struct finding *finding,
                          enum side side, uint32_t module, uint32_t block)
{
    if (block == NO_ID)
        json_null(json, key);
    else
        json_address(json, key,
                     finding_module(finding, side, module)->graph->blocks.items[block].address);
}

static void write_common(struct json *json, const struct finding *finding,
                         const struct common_block *common)
{
    write_block(json, finding_module(finding, BEFORE, common->modules[BEFORE]),
                common->blocks[BEFORE]);
    write_address(json, "rewritten_addr", finding, AFTER, common->modules[AFTER],
                  common->blocks[AFTER]);
}

static void write_next(struct json *json, const struct finding *finding, enum side side)
{
    const struct validation_step *step = &finding->divergence.next[side];
    char key[32];
    snprintf(key, sizeof(key), "%s_next", side_name(finding, side));
    json_begin_object(json, key);
    if (step->kind == STEP_BLOCK) {
        write_block(json, finding_module(finding, side, step->module), step->block);
        if (side == AFTER)
            write_address(json, "original_addr", finding, BEFORE, step->origin_module,
                          step->origin);
    } else {
        char text[2 * FIGURE_SIZE];
        format_step(text, step);
        json_string(json, "event", text);
    }
    json_end(json);
}

static struct error *write_call_stack(struct json *json, const struct finding *finding)
{
    AUTO_FREE call_frame_array frames = {0};
    TRY(finding_call_stack(finding, &frames));
    json_begin_array(json, "call_stack");
    for (uint32_t depth = frames.count; depth-- > 0;) {
        const struct call_frame *frame = &frames.items[depth];
        if (frame->block == NO_ID)
            continue;
        json_begin_object(json, NULL);
        write_block(json, finding_module(finding, BEFORE, frame->module), frame->block);
        json_end(json);
    }
    json_end(json);
    return NULL;
}

static struct error *write_order(struct json *json, const struct finding *finding)
{
    const struct divergence *divergence = &finding->divergence;
    json_unsigned(json, "thread", divergence->thread);
    json_unsigned(json, "process", divergence->process);
    json_unsigned(json, "position", divergence->position);
    FOR_SIDES(side)
        write_next(json, finding, side);
    json_begin_array(json, "common");
    for (uint32_t index = 0; index < divergence->common_count; index++) {
        json_begin_object(json, NULL);
        write_common(json, finding, &divergence->common[index]);
        json_end(json);
    }
    json_end(json);
    return write_call_stack(json, finding);
}

static void write_counts(struct json *json, const struct finding *finding)
{
    const struct divergence *divergence = &finding->divergence;
    const struct validation_step *step = &divergence->next[BEFORE];
    json_unsigned(json, "differing_blocks", divergence->differing_blocks);
    json_begin_object(json, "example");
    write_block(json, finding_module(finding, BEFORE, step->module), step->block);
    FOR_SIDES(side)
        json_unsigned(json, side_name(finding, side), divergence->counts[side]);
    json_end(json);
}

static struct error *write_divergence(struct json *json, const struct finding *finding,
                                      enum mode level)
{
    static const char *const causes[] = {[CAUSE_DATA] = "data", [CAUSE_CODE] = "code"};
    const struct divergence *divergence = &finding->divergence;
    json_begin_object(json, "first_divergence");
    if (divergence->common_count) {
        write_common(json, finding, &divergence->common[divergence->common_count - 1]);
    } else {
        json_null(json, "function");
        json_null(json, "addr");
    }
    json_string(json, "cause",
                divergence->is_at_edit && divergence->cause != CAUSE_CODE
                    ? "edit"
                    : causes[divergence->cause]);
    json_string(json, "doubt", divergence->doubt);
    if (divergence->exists && finding_level(finding, level) == MODE_TRACE)
        TRY(write_order(json, finding));
    else if (divergence->exists)
        write_counts(json, finding);
    json_end(json);
    return NULL;
}

static void write_failure(struct json *json, const struct finding *finding)
{
    const struct failure *failure = &finding->failure;
    json_begin_object(json, finding->timed_out[AFTER] ? "hang" : "crash");
    json_unsigned(json, "signal", failure->signal);
    if (failure->address)
        json_address(json, "instruction", failure->address);
    if (failure->block != NO_ID) {
        write_block(json, finding_module(finding, AFTER, failure->module), failure->block);
        write_address(json, "original_addr", finding, BEFORE, failure->origin_module,
                      failure->origin);
    }
    json_end(json);
}

static void write_endings(struct json *json, const struct finding *finding)
{
    json_begin_object(json, "endings");
    FOR_SIDES(side) {
        char ending[FIGURE_SIZE];
        format_ending(ending, finding->recordings[side]);
        const char *known = *ending ? ending : NULL;
        json_string(json, side_name(finding, side),
                    finding->timed_out[side] ? "time limit" : known);
    }
    json_end(json);
}

static void write_outputs(struct json *json, const struct finding *finding)
{
    json_begin_array(json, "outputs");
    ARRAY_FOR(output, finding->outputs) {
        json_begin_object(json, NULL);
        json_string(json, "name", output->name);
        json_unsigned(json, "offset", output->offset);
        json_unsigned(json, "line", output->line);
        FOR_SIDES(side)
            json_string(json, side_name(finding, side),
                        output->is_missing[side] ? NULL : output->excerpts[side]);
        json_end(json);
    }
    json_end(json);
}

static void write_gaps(struct json *json, const struct finding *finding)
{
    json_begin_array(json, "gaps");
    FOR_SIDES(side)
        ARRAY_FOR(gap, finding->recordings[side]->gaps)
            json_string(json, NULL, gap->description);
    json_end(json);
}

static void write_blocks(struct json *json, const char *key, const listed_block_array *blocks)
{
    json_begin_array(json, key);
    ARRAY_FOR(block, *blocks) {
        json_begin_object(json, NULL);
        json_string(json, "side", block->side == BEFORE ? "original" : "rewritten");
        json_address(json, "addr", block->address);
        json_string(json, "function", block->function);
        json_end(json);
    }
    json_end(json);
}

static void write_checked(struct json *json, const struct checked_module *module)
{
    static const char *const means[] = {
        [MEANS_ADDRESSES] = "addresses", [MEANS_BOLT] = "bolt",       [MEANS_FILE] = "file",
        [MEANS_MATCHER] = "matcher",     [MEANS_E9PATCH] = "e9patch",
    };
    json_begin_object(json, NULL);
    json_string(json, "path", module->path);
    json_string(json, "mapping", means[module->means]);
    json_unsigned(json, "blocks", module->blocks);
    json_unsigned(json, "ran", module->ran);
    json_unsigned(json, "unobserved", module->unobserved);
    json_unsigned(json, "ignored", module->ignored);
    json_unsigned(json, "edited", module->edited.count);
    json_unsigned(json, "added_blocks", module->added_blocks);
    json_unsigned(json, "added_instructions", module->added_instructions);
    json_begin_array(json, "left_out");
    ARRAY_FOR(function, module->left_out) {
        json_begin_object(json, NULL);
        json_string(json, "function", function->name);
        json_address(json, "addr", function->address);
        json_string(json, "cause", function->cause == NOISE_CHANCE ? "chance" : "unwinder");
        json_end(json);
    }
    json_end(json);
    write_blocks(json, "edited_blocks", &module->edited);
    write_blocks(json, "unmapped", &module->unmapped);
    json_end(json);
}

static void write_inputs(struct json *json, const struct validation *validation)
{
    json_string(json, "input", validation->input);
    json_begin_array(json, "inputs");
    ARRAY_FOR(input, validation->inputs) {
        json_begin_object(json, NULL);
        json_string(json, "path", input->path);
        json_string(json, "verdict", validation_verdict_names[input->verdict]);
        json_string(json, "reason", input->reason);
        json_end(json);
    }
    json_end(json);
}

struct error *validation_write_json(FILE *out, const struct validation *validation)
{
    const struct finding *finding = &validation->finding;
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "verdict", validation_verdict_names[finding->verdict]);
    json_string(&json, "reason", finding->reason);
    json_string(&json, "level", level_names[validation->level]);
    json_unsigned(&json, "compared", validation->compared_blocks);
    json_unsigned(&json, "left_out", validation->left_out_blocks);
    json_bool(&json, "copies", finding->is_of_copies);
    json_unsigned(&json, "repeats", finding->repeat_runs);
    if (finding->confirmation)
        json_bool(&json, "confirmed", finding->confirmation == CONFIRMATION_DONE);
    if (finding->divergence.exists || finding->verdict == VALIDATION_DIFFERS)
        TRY(write_divergence(&json, finding, validation->level));
    if (finding->failure.signal)
        write_failure(&json, finding);
    write_endings(&json, finding);
    write_outputs(&json, finding);
    write_gaps(&json, finding);
    if (validation->inputs.count)
        write_inputs(&json, validation);
    json_begin_array(&json, "modules");
    ARRAY_FOR(module, validation->modules)
        write_checked(&json, module);
    json_end(&json);
    json_end(&json);
    return NULL;
}
