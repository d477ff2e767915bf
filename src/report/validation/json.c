/* A validation as JSON. docs/validate.md lists the fields. */
#include <inttypes.h>

#include "base/escape.h"
#include "report/validation/validation.h"

static void write_text(FILE *out, const char *lead, const char *text)
{
    fputs(lead, out);
    if (text)
        escape_json(out, text);
    else
        fputs("null", out);
}

/* The members that name a block, without braces. */
static void write_block(FILE *out, const struct module *module, uint32_t id)
{
    const struct graph *graph = module->graph;
    const struct block *block = &graph->blocks.items[id];
    write_text(out, "\"function\": ", graph_function_name(graph, block->function));
    fprintf(out, ", \"addr\": \"0x%" PRIx64 "\"", block->address);
    write_text(out, ", \"module\": ", module->path);
    if (graph->lines.count && graph->lines.items[id].line) {
        write_text(out, ", \"file\": ", graph_text(graph, graph->lines.items[id].file));
        fprintf(out, ", \"line\": %" PRIu32, graph->lines.items[id].line);
    }
}

static void write_address(FILE *out, const char *key, const struct finding *finding, enum side side,
                          uint32_t module, uint32_t block)
{
    if (block == NO_ID)
        fprintf(out, ", \"%s\": null", key);
    else
        fprintf(out, ", \"%s\": \"0x%" PRIx64 "\"", key,
                finding_module(finding, side, module)->graph->blocks.items[block].address);
}

static void write_common(FILE *out, const struct finding *finding,
                         const struct common_block *common)
{
    write_block(out, finding_module(finding, BEFORE, common->modules[BEFORE]),
                common->blocks[BEFORE]);
    write_address(out, "rewritten_addr", finding, AFTER, common->modules[AFTER],
                  common->blocks[AFTER]);
}

static void write_next(FILE *out, const struct finding *finding, enum side side)
{
    const struct step *step = &finding->divergence.next[side];
    fprintf(out, ",\n  \"%s_next\": {", side_name(finding, side));
    if (step->kind == STEP_BLOCK) {
        write_block(out, finding_module(finding, side, step->module), step->block);
        if (side == AFTER)
            write_address(out, "original_addr", finding, BEFORE, step->origin_module, step->origin);
    } else {
        char text[2 * FIGURE_SIZE];
        format_step(text, step);
        write_text(out, "\"event\": ", text);
    }
    fputc('}', out);
}

static struct error *write_order(FILE *out, const struct finding *finding)
{
    const struct divergence *divergence = &finding->divergence;
    fprintf(out, ",\n  \"thread\": %" PRIu32 ", \"process\": %" PRIu32 ", \"position\": %" PRIu64,
            divergence->thread, divergence->process, divergence->position);
    FOR_SIDES(side)
        write_next(out, finding, side);
    fputs(",\n  \"common\": [", out);
    for (uint32_t index = 0; index < divergence->common_count; index++) {
        fputs(index ? ",\n   {" : "\n   {", out);
        write_common(out, finding, &divergence->common[index]);
        fputc('}', out);
    }
    AUTO_FREE call_frame_array frames = {0};
    TRY(finding_call_stack(finding, &frames));
    fputs("],\n  \"call_stack\": [", out);
    const char *lead = "\n   {";
    for (uint32_t depth = frames.count; depth-- > 0;) {
        const struct call_frame *frame = &frames.items[depth];
        if (frame->block == NO_ID)
            continue;
        fputs(lead, out);
        write_block(out, finding_module(finding, BEFORE, frame->module), frame->block);
        fputc('}', out);
        lead = ",\n   {";
    }
    fputc(']', out);
    return NULL;
}

static void write_counts(FILE *out, const struct finding *finding)
{
    const struct divergence *divergence = &finding->divergence;
    const struct step *step = &divergence->next[BEFORE];
    fprintf(out, ",\n  \"differing_blocks\": %" PRIu32 ", \"example\": {",
            divergence->differing_blocks);
    write_block(out, finding_module(finding, BEFORE, step->module), step->block);
    FOR_SIDES(side)
        fprintf(out, ", \"%s\": %" PRIu64, side_name(finding, side), divergence->counts[side]);
    fputc('}', out);
}

static struct error *write_divergence(FILE *out, const struct finding *finding, enum mode level)
{
    static const char *const causes[] = {[CAUSE_DATA] = "data", [CAUSE_CODE] = "code"};
    const struct divergence *divergence = &finding->divergence;
    fputs(",\n \"first_divergence\": {", out);
    if (divergence->common_count)
        write_common(out, finding, &divergence->common[divergence->common_count - 1]);
    else
        fputs("\"function\": null, \"addr\": null", out);
    write_text(out, ",\n  \"cause\": ", causes[divergence->cause]);
    write_text(out, ", \"doubt\": ", divergence->doubt);
    if (divergence->exists && level == MODE_TRACE)
        TRY(write_order(out, finding));
    else if (divergence->exists)
        write_counts(out, finding);
    fputc('}', out);
    return NULL;
}

static void write_failure(FILE *out, const struct finding *finding)
{
    const struct failure *failure = &finding->failure;
    fprintf(out, ",\n \"%s\": {\"signal\": %" PRIu32, finding->timed_out[AFTER] ? "hang" : "crash",
            failure->signal);
    if (failure->address)
        fprintf(out, ", \"instruction\": \"0x%" PRIx64 "\"", failure->address);
    if (failure->block != NO_ID) {
        fputs(", ", out);
        write_block(out, finding_module(finding, AFTER, failure->module), failure->block);
        write_address(out, "original_addr", finding, BEFORE, failure->origin_module,
                      failure->origin);
    }
    fputc('}', out);
}

static void write_results(FILE *out, const struct finding *finding)
{
    fputs(",\n \"endings\": {", out);
    FOR_SIDES(side) {
        char ending[FIGURE_SIZE];
        format_ending(ending, finding->recordings[side]);
        fprintf(out, "%s\"%s\": ", side ? ", " : "", side_name(finding, side));
        write_text(out, "", finding->timed_out[side] ? "time limit" : *ending ? ending : NULL);
    }
    fputs("},\n \"outputs\": [", out);
    ARRAY_FOR(output, finding->outputs) {
        write_text(
            out, output == finding->outputs.items ? "{\"name\": " : ", {\"name\": ", output->name);
        fprintf(out, ", \"offset\": %" PRIu64 ", \"line\": %" PRIu64, output->offset, output->line);
        FOR_SIDES(side) {
            fprintf(out, ", \"%s\": ", side_name(finding, side));
            write_text(out, "", output->is_missing[side] ? NULL : output->excerpts[side]);
        }
        fputc('}', out);
    }
    fputs("],\n \"gaps\": [", out);
    const char *lead = "";
    FOR_SIDES(side) {
        ARRAY_FOR(gap, finding->recordings[side]->gaps) {
            write_text(out, lead, gap->description);
            lead = ", ";
        }
    }
    fputc(']', out);
}

static void write_checked(FILE *out, const struct checked_module *module)
{
    static const char *const means[] = {
        [MEANS_ADDRESSES] = "addresses",
        [MEANS_BOLT] = "bolt",
        [MEANS_FILE] = "file",
        [MEANS_MATCHER] = "matcher",
    };
    write_text(out, "\n  {\"path\": ", module->path);
    write_text(out, ", \"mapping\": ", means[module->means]);
    fprintf(out,
            ", \"blocks\": %" PRIu32 ", \"ran\": %" PRIu32 ", \"unobserved\": %" PRIu32
            ", \"ignored\": %" PRIu32 ", \"edited\": %" PRIu32 ", \"unmapped\": [",
            module->blocks, module->ran, module->unobserved, module->ignored, module->edited);
    ARRAY_FOR(block, module->unmapped) {
        fprintf(out, "%s\n   {\"side\": \"%s\", \"addr\": \"0x%" PRIx64 "\"",
                block == module->unmapped.items ? "" : ",",
                block->side == BEFORE ? "original" : "rewritten", block->address);
        write_text(out, ", \"function\": ", block->function);
        fputc('}', out);
    }
    fputs("]}", out);
}

static void write_inputs(FILE *out, const struct validation *validation)
{
    write_text(out, ",\n \"input\": ", validation->input);
    fputs(",\n \"inputs\": [", out);
    ARRAY_FOR(input, validation->inputs) {
        fputs(input == validation->inputs.items ? "" : ",", out);
        write_text(out, "\n  {\"path\": ", input->path);
        write_text(out, ", \"verdict\": ", verdict_names[input->verdict]);
        write_text(out, ", \"reason\": ", input->reason);
        fputc('}', out);
    }
    fputc(']', out);
}

struct error *validation_write_json(FILE *out, const struct validation *validation)
{
    const struct finding *finding = &validation->finding;
    write_text(out, "{\"verdict\": ", verdict_names[finding->verdict]);
    write_text(out, ", \"reason\": ", finding->reason);
    write_text(out, ", \"level\": ", level_names[validation->level]);
    fprintf(out, ", \"compared\": %" PRIu64, validation->compared_blocks);
    if (finding->divergence.exists || finding->verdict == VERDICT_DIFFERS)
        TRY(write_divergence(out, finding, validation->level));
    if (finding->failure.signal)
        write_failure(out, finding);
    write_results(out, finding);
    if (validation->inputs.count)
        write_inputs(out, validation);
    fputs(",\n \"modules\": [", out);
    ARRAY_FOR(module, validation->modules) {
        fputs(module == validation->modules.items ? "" : ",", out);
        write_checked(out, module);
    }
    fputs("]}\n", out);
    return NULL;
}
