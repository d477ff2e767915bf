/* A validation for a terminal: the verdict, the results that differ, and how much was checked. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "report/validation/validation.h"

enum {
    MOST_LISTED = 10,
    NAME_HEAD = 28,
    NAME_TAIL = 38,
};

static void write_verdict(const struct terminal *terminal, const struct validation *validation)
{
    static const char *const agreements[] = {"the same blocks ran",
                                             "the same blocks ran equally often",
                                             "the same blocks ran in the same order"};
    const struct finding *finding = &validation->finding;
    terminal_ink(terminal, finding->verdict == VALIDATION_SAME ? INK_COVERED : INK_WARNING);
    fputs(validation_verdict_names[finding->verdict], terminal->out);
    terminal_ink(terminal, INK_PLAIN);
    fprintf(terminal->out, ": %s",
            finding->reason
                ?: finding->was_read ? "the results agree, and the code leads the same way"
                                     : agreements[validation->level]);
    if (!finding->reason && validation->left_out_blocks)
        fprintf(terminal->out, ", but %.3g%% of the run was left out",
                100 * validation_share_left_out(validation));
    fputc('\n', terminal->out);
    if (validation->input && finding->verdict != VALIDATION_SAME) {
        fputs("Input: ", terminal->out);
        escape_terminal(terminal->out, validation->input);
        fputc('\n', terminal->out);
    }
}

/* What a reader should know before acting on the verdict. */
static void write_remarks(FILE *out, const struct validation *validation)
{
    const struct finding *finding = &validation->finding;
    if (validation->inputs.count && validation->failed_inputs) {
        fprintf(out, "Inputs on which both runs failed alike: %" PRIu32 "\n",
                validation->failed_inputs);
    } else if (finding_has_failed_alike(finding)) {
        char ending[FIGURE_SIZE];
        format_ending(ending, finding->recordings[BEFORE]);
        fprintf(out, "Both runs failed: %s\n", ending);
    }
    if (finding->may_vary_by_ids)
        fputs(ADVICE_ON_IDS "\n", out);
    if (finding->may_vary_by_random_device)
        fputs(
            "The program has std::random_device, which asks the processor and cannot be replayed. "
            "Give it a fixed seed, construct it with \"/dev/urandom\", or lower --level\n",
            out);
}

static void write_output(FILE *out, const struct finding *finding,
                         const struct output_difference *output)
{
    bool is_missing = output->is_missing[BEFORE] || output->is_missing[AFTER];
    fputs("\nOutput: ", out);
    escape_terminal(out, output->name);
    if (!is_missing)
        fprintf(out, " differs at byte %" PRIu64 ", line %" PRIu64, output->offset + 1,
                output->line);
    fputc('\n', out);
    FOR_SIDES(side) {
        fprintf(out, "  %-10s ", side_name(finding, side));
        if (is_missing)
            fputs(output->is_missing[side] ? "did not write it" : "wrote it", out);
        else
            escape_terminal(out, *output->excerpts[side] ? output->excerpts[side] : "(ends)");
        fputc('\n', out);
    }
}

static void write_results(FILE *out, const struct finding *finding)
{
    if (finding->statuses_differ) {
        fputs("\nEnding:\n", out);
        FOR_SIDES(side) {
            char ending[FIGURE_SIZE];
            format_ending(ending, finding->recordings[side]);
            fprintf(out, "  %-10s %s\n", side_name(finding, side),
                    finding->timed_out[side] ? "stopped at the time limit" : ending);
        }
    }
    ARRAY_FOR(output, finding->outputs)
        write_output(out, finding, output);
    FOR_SIDES(side) {
        ARRAY_FOR(gap, finding->recordings[side]->gaps) {
            fprintf(out, "\nGap in the %s run: ", side_name(finding, side));
            escape_terminal(out, gap->description);
            fputc('\n', out);
        }
    }
}

static void write_inputs(FILE *out, const struct validation *validation)
{
    uint32_t counts[VALIDATION_VERDICTS] = {0};
    ARRAY_FOR(input, validation->inputs)
        counts[input->verdict]++;
    fprintf(out, "\nInputs: %" PRIu32 " same, %" PRIu32 " different, %" PRIu32 " inconclusive\n",
            counts[VALIDATION_SAME], counts[VALIDATION_DIFFERS], counts[VALIDATION_INCONCLUSIVE]);
    ARRAY_FOR(input, validation->inputs) {
        if (input->verdict == VALIDATION_SAME)
            continue;
        fprintf(out, "  %-12s  ", validation_verdict_names[input->verdict]);
        escape_terminal(out, input->path);
        fprintf(out, ": %s\n", input->reason);
    }
}

/* The end of a long name of C++ tells most. */
static void write_short_name(FILE *out, const char *symbol)
{
    AUTO_FREE char *demangled = demangle(symbol);
    size_t length = demangled ? strlen(demangled) : 0;
    if (length > NAME_HEAD + NAME_TAIL + strlen("...")) {
        demangled[NAME_HEAD] = 0;
        escape_terminal(out, demangled);
        fputs("...", out);
        escape_terminal(out, demangled + length - NAME_TAIL);
    } else {
        escape_terminal(out, demangled ?: symbol);
    }
}

static void write_blocks(FILE *out, const char *title, const listed_block_array *blocks)
{
    fprintf(out, "  %s: %" PRIu32 "\n", title, blocks->count);
    for (uint32_t index = 0; index < blocks->count && index < MOST_LISTED; index++) {
        const struct listed_block *block = &blocks->items[index];
        fprintf(out, "    %s 0x%" PRIx64 " in ", block->side == BEFORE ? "original" : "rewritten",
                block->address);
        write_short_name(out, block->function);
        fputc('\n', out);
    }
    if (blocks->count > MOST_LISTED)
        fputs("    and more, which --json lists\n", out);
}

static void write_left_out(const struct terminal *terminal, const struct checked_module *module)
{
    static const char *const causes[] = {
        [NOISE_CHANCE] = "differs from itself", [NOISE_UNWINDER] = "reads the unwind tables"};
    FILE *out = terminal->out;
    fprintf(out, "  Functions in which the paths parted and met again: %" PRIu32 "\n",
            module->left_out.count);
    for (uint32_t index = 0; index < module->left_out.count && index < MOST_LISTED; index++) {
        fputs("    ", out);
        write_short_name(out, module->left_out.items[index].name);
        fprintf(out, " %s\n", causes[module->left_out.items[index].cause]);
    }
    if (module->left_out.count > MOST_LISTED)
        fputs("    and more, which --json lists\n", out);
}

static void write_evidence(FILE *out, const struct finding *finding)
{
    if (finding->is_of_copies)
        fputs("  Copies of the files were compared, with one name and, as far as could be, one "
              "layout\n",
              out);
    if (finding->repeat_runs)
        fprintf(out,
                "  In %" PRIu32 " more runs, the rewritten program always did this, and the "
                "original never\n",
                finding->repeat_runs);
    if (finding->confirmation == CONFIRMATION_DONE)
        fputs("  Confirmed without ucov's detours\n", out);
    if (finding->confirmation == CONFIRMATION_LACKING)
        fputs("  Not confirmed without ucov's detours. --engine bpf does that, slowly\n", out);
}

static void write_checked(const struct terminal *terminal, const struct checked_module *module)
{
    static const char *const means[] = {
        [MEANS_ADDRESSES] = "unchanged addresses",
        [MEANS_BOLT] = "BOLT's address map",
        [MEANS_FILE] = "the map file",
        [MEANS_MATCHER] = "the block matcher",
        [MEANS_E9PATCH] = "following e9patch's trampolines. Its run gave results, but no path",
    };
    FILE *out = terminal->out;
    unsigned tenths = module->blocks ? (unsigned)(1000ULL * module->ran / module->blocks) : 0;
    fprintf(out, "\nChecked: %u.%u%% of ", tenths / 10, tenths % 10);
    escape_terminal(out, path_file_name(module->path));
    fprintf(out, " ran, %" PRIu32 " of %" PRIu32 " blocks\n", module->ran, module->blocks);
    if (module->unobserved)
        fprintf(out, "  Blocks that could not be observed: %" PRIu32 "\n", module->unobserved);
    if (module->ignored)
        fprintf(out, "  Blocks that ran in ignored functions: %" PRIu32 "\n", module->ignored);
    if (module->means == MEANS_NONE) {
        fputs("  The rewritten file was not compared\n", out);
        return;
    }
    fprintf(out, "  Mapped by %s\n", means[module->means]);
    if (module->edited.count)
        write_blocks(out, "Blocks that ran with other instructions", &module->edited);
    if (module->added_blocks)
        fprintf(out, "  Blocks that ran with added code: %" PRIu32 "\n", module->added_blocks);
    if (module->added_instructions)
        fprintf(out, "  Executions of added instructions: %" PRIu64 "\n",
                module->added_instructions);
    write_blocks(out, "Blocks that ran and could not be mapped", &module->unmapped);
    if (module->left_out.count)
        write_left_out(terminal, module);
}

struct error *validation_write_text(const struct terminal *terminal,
                                    const struct validation *validation, const source_map *sources)
{
    const struct finding *finding = &validation->finding;
    write_verdict(terminal, validation);
    write_remarks(terminal->out, validation);
    write_results(terminal->out, finding);
    TRY(finding_write_blocks(terminal, finding, validation->level, sources));
    if (validation->inputs.count)
        write_inputs(terminal->out, validation);
    ARRAY_FOR(module, validation->modules)
        write_checked(terminal, module);
    if (validation->level != MODE_HIT && validation->compared_blocks)
        fprintf(terminal->out, "  Executions of blocks compared: %" PRIu64 "\n",
                validation->compared_blocks);
    if (validation->level != MODE_HIT && validation->left_out_blocks)
        fprintf(terminal->out, "  Executions of blocks left out: %" PRIu64 ", or %.3g%%\n",
                validation->left_out_blocks, 100 * validation_share_left_out(validation));
    write_evidence(terminal->out, finding);
    if (!validation->was_repeated)
        fputs("  Recordings hold no output, so none was compared\n", terminal->out);
    if (!validation->was_repeated && finding->verdict == VALIDATION_DIFFERS)
        fputs("  To rule out that the original differs from itself, give --repeat\n",
              terminal->out);
    return NULL;
}
