/* Shows where two runs part and where one failed: blocks, disassembly, source and call stack. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/file.h"
#include "binary/lines.h"
#include "cfg/listing.h"
#include "report/validation/validation.h"

enum {
    /* Of a long block, the end of the last common one and the start of the next matter. */
    MOST_INSTRUCTIONS = 8,
    MOST_FRAMES = 24,
};

/* One recorded file, as far as it can still be found. */
struct opened {
    const struct module *module;
    struct binary *binary;
    struct listing *listing;
    struct line_table *lines;
};

struct page {
    const struct terminal *terminal;
    FILE *out;
    const struct finding *finding;
    const source_map *sources;
    ARRAY(struct opened) opened;
};

static void page_free(struct page *page)
{
    ARRAY_FOR(opened, page->opened) {
        auto_listing(&opened->listing);
        auto_line_table(&opened->lines);
        auto_binary(&opened->binary);
    }
    ARRAY_FREE(page->opened);
}

static struct error *open_module(struct page *page, const struct module *module,
                                 const struct opened **result)
{
    ARRAY_FOR(known, page->opened) {
        *result = known;
        if (known->module == module)
            return NULL;
    }
    TRY(ARRAY_PUSH(page->opened, (struct opened){.module = module}));
    struct opened *opened = &page->opened.items[page->opened.count - 1];
    *result = opened;
    if (error_discard(binary_locate(module->path, &module->identity, NULL, &opened->binary)))
        return NULL;
    TRY(listing_new(module->graph, opened->binary, &opened->listing));
    return line_table_read(opened->binary, LINES_ONLY, &opened->lines);
}

/* The line of the block's last instruction, or of its first. Without the file, only the second. */
static struct error *find_line(struct page *page, const struct module *module, uint32_t id,
                               bool is_of_end, const char **file, uint32_t *line)
{
    const struct graph *graph = module->graph;
    const struct block *block = &graph->blocks.items[id];
    const struct opened *opened;
    TRY(open_module(page, module, &opened));
    uint64_t address = block->address + (is_of_end ? block->size - block->last_size : 0);
    const struct line_row *row = opened->lines ? line_table_find(opened->lines, address) : NULL;
    *line = row ? row->line : graph->lines.count ? graph->lines.items[id].line : 0;
    if (*line)
        *file = row ? line_table_file(opened->lines, row->file)
                    : graph_text(graph, graph->lines.items[id].file);
    return NULL;
}

/* Address, function and source line, without an end of line. */
static struct error *write_block(struct page *page, const struct module *module, uint32_t id,
                                 bool is_of_end)
{
    const struct block *block = &module->graph->blocks.items[id];
    fprintf(page->out, "0x%" PRIx64 " in ", block->address);
    terminal_name(page->terminal, graph_function_name(module->graph, block->function));
    if (page->finding->recordings[BEFORE]->modules.count > 1) {
        fputs(" of ", page->out);
        escape_terminal(page->out, path_file_name(module->path));
    }
    const char *file = NULL;
    uint32_t line;
    TRY(find_line(page, module, id, is_of_end, &file, &line));
    if (line) {
        fputs(" at ", page->out);
        escape_terminal(page->out, path_file_name(file));
        fprintf(page->out, ":%" PRIu32, line);
    }
    return NULL;
}

static struct error *write_source(struct page *page, const struct module *module, uint32_t id)
{
    const char *file = NULL;
    uint32_t line;
    TRY(find_line(page, module, id, true, &file, &line));
    if (!line)
        return NULL;
    CLEANUP(source_file_free) struct source_file source = {0};
    TRY(source_file_read(page->sources, file, &source));
    const char *text = source_file_line(&source, line);
    if (text) {
        fprintf(page->out, "  %6" PRIu32 " | ", line);
        escape_terminal(page->out, text + strspn(text, " "));
        fputc('\n', page->out);
    }
    return NULL;
}

/* Shows the instructions up to the one at `focus`, or from the start if that is 0. */
static struct error *write_code(struct page *page, const struct module *module, uint32_t block,
                                uint64_t focus)
{
    const struct opened *opened;
    TRY(open_module(page, module, &opened));
    if (!opened->listing) {
        fputs("      (no disassembly: the recorded file is gone)\n", page->out);
        return NULL;
    }
    TRY(listing_read_block(opened->listing, block));
    const __auto_type instructions = &opened->listing->instructions;
    uint32_t end = ARRAY_COUNT_UP_TO(*instructions, instruction.address, focus);
    uint32_t first = end > MOST_INSTRUCTIONS ? end - MOST_INSTRUCTIONS : 0, index = first;
    fputs(first ? "      ...\n" : "", page->out);
    for (; index < instructions->count && index < first + MOST_INSTRUCTIONS; index++) {
        const struct listed_instruction *listed = &instructions->items[index];
        fprintf(page->out, "   %s %8" PRIx64 "  %s",
                listed->instruction.address == focus ? "=>" : "  ", listed->instruction.address,
                listed->text);
        if (listed->function != NO_ID) {
            fputs("  <", page->out);
            terminal_name(page->terminal, graph_function_name(module->graph, listed->function));
            fputc('>', page->out);
        }
        fputc('\n', page->out);
    }
    fputs(index < instructions->count ? "      ...\n" : "", page->out);
    return NULL;
}

static void write_title(const struct page *page, const char *title)
{
    fputc('\n', page->out);
    terminal_ink(page->terminal, INK_BOLD);
    fputs(title, page->out);
    terminal_ink(page->terminal, INK_PLAIN);
}

static struct error *write_last_common(struct page *page, enum mode level)
{
    const struct finding *finding = page->finding;
    const struct divergence *divergence = &finding->divergence;
    const struct common_block *last = &divergence->common[divergence->common_count - 1];
    const struct module *original = finding_module(finding, BEFORE, last->modules[BEFORE]);
    write_title(page, level == MODE_TRACE ? "First divergence:" : "Likely divergence:");
    fputs(" after ", page->out);
    TRY(write_block(page, original, last->blocks[BEFORE], true));
    fputc('\n', page->out);
    TRY(write_source(page, original, last->blocks[BEFORE]));
    FOR_SIDES(side) {
        const struct module *module = finding_module(finding, side, last->modules[side]);
        if (last->blocks[side] == NO_ID || (side == AFTER && finding->is_repeat))
            continue;
        const struct block *block = &module->graph->blocks.items[last->blocks[side]];
        fprintf(page->out, "  %s:\n", side_name(finding, side));
        TRY(write_code(page, module, last->blocks[side],
                       block->address + block->size - block->last_size));
    }
    if (divergence->cause == CAUSE_CODE)
        fputs("  Under the same conditions, the rewritten code leads elsewhere.\n", page->out);
    else if (divergence->is_at_edit)
        fputs("  The rewritten block has other instructions.\n", page->out);
    else if (divergence->cause == CAUSE_DATA)
        fputs("  The branch found other flags, so the data had differed before.\n", page->out);
    return NULL;
}

static struct error *write_origin(struct page *page, uint32_t module, uint32_t origin)
{
    const struct finding *finding = page->finding;
    if (origin == NO_ID) {
        fputs(", which could not be mapped", page->out);
        return NULL;
    }
    fputs(", the original's ", page->out);
    return write_block(page, finding_module(finding, BEFORE, module), origin, false);
}

static struct error *write_next(struct page *page, enum side side)
{
    const struct finding *finding = page->finding;
    const struct validation_step *step = &finding->divergence.next[side];
    fprintf(page->out, "  %s ", side_name(finding, side));
    if (step->kind != STEP_BLOCK) {
        char text[2 * FIGURE_SIZE];
        format_step(text, step);
        fprintf(page->out, "%s\n", text);
        return NULL;
    }
    const struct module *module = finding_module(finding, side, step->module);
    fputs("went to ", page->out);
    TRY(write_block(page, module, step->block, false));
    if (side == AFTER && !finding->is_repeat)
        TRY(write_origin(page, step->origin_module, step->origin));
    fputc('\n', page->out);
    return write_code(page, module, step->block, 0);
}

static struct error *write_history(struct page *page)
{
    const struct divergence *divergence = &page->finding->divergence;
    write_title(page, "Last blocks in common");
    fprintf(page->out, ", of %" PRIu64 ":\n", divergence->position);
    for (uint32_t index = 0; index < divergence->common_count; index++) {
        const struct common_block *common = &divergence->common[index];
        fputs("  ", page->out);
        TRY(write_block(page, finding_module(page->finding, BEFORE, common->modules[BEFORE]),
                        common->blocks[BEFORE], false));
        const struct module *other = finding_module(page->finding, AFTER, common->modules[AFTER]);
        if (!page->finding->is_repeat)
            fprintf(page->out, "  (rewritten 0x%" PRIx64 ")",
                    other->graph->blocks.items[common->blocks[AFTER]].address);
        fputc('\n', page->out);
    }
    return NULL;
}

static struct error *write_stack(struct page *page)
{
    AUTO_FREE call_frame_array frames = {0};
    TRY(finding_call_stack(page->finding, &frames));
    write_title(page, "Call stack:\n");
    for (uint32_t depth = 0; depth < frames.count && depth < MOST_FRAMES; depth++) {
        const struct call_frame *frame = &frames.items[frames.count - 1 - depth];
        char signal[FIGURE_SIZE];
        format_signal(signal, frame->function);
        fprintf(page->out, "  #%-2" PRIu32 " ", depth);
        if (frame->block != NO_ID)
            TRY(write_block(page, finding_module(page->finding, BEFORE, frame->module),
                            frame->block, true));
        else
            fputs(frame->kind == CALL_SIGNAL ? signal : "(a gap)", page->out);
        fputc('\n', page->out);
    }
    if (frames.count > MOST_FRAMES)
        fprintf(page->out, "  and %" PRIu32 " more\n", frames.count - MOST_FRAMES);
    return NULL;
}

static struct error *write_counts(struct page *page, enum mode level)
{
    const struct divergence *divergence = &page->finding->divergence;
    const struct validation_step *step = &divergence->next[BEFORE];
    write_title(page, "Blocks that differ:");
    fprintf(page->out, " %" PRIu32 ", among them ", divergence->differing_blocks);
    TRY(write_block(page, finding_module(page->finding, BEFORE, step->module), step->block, false));
    fputc('\n', page->out);
    FOR_SIDES(side) {
        fprintf(page->out, "  %-10s ", side_name(page->finding, side));
        if (level == MODE_HIT)
            fputs(divergence->counts[side] ? "ran it\n" : "did not run it\n", page->out);
        else
            fprintf(page->out, "count %" PRIu64 "\n", divergence->counts[side]);
    }
    fputs(page->finding->is_of_totals
              ? "  The order varies from run to run, but these totals do not.\n"
              : "  --level order finds the first divergence.\n",
          page->out);
    return NULL;
}

static struct error *write_divergence(struct page *page, enum mode level)
{
    const struct divergence *divergence = &page->finding->divergence;
    if (divergence->common_count)
        TRY(write_last_common(page, level));
    if (divergence->doubt && divergence->doubt != page->finding->reason)
        fprintf(page->out, "  This may not be the place: %s.\n", divergence->doubt);
    if (level != MODE_TRACE)
        return write_counts(page, level);
    write_title(page, divergence->common_count ? "Next" : "First divergence: at the start");
    fprintf(page->out, ", in thread %" PRIu32 " of process %" PRIu32 ":\n", divergence->thread,
            divergence->process);
    FOR_SIDES(side)
        TRY(write_next(page, side));
    if (!divergence->position)
        return NULL;
    TRY(write_history(page));
    return write_stack(page);
}

static struct error *write_failure(struct page *page)
{
    const struct finding *finding = page->finding;
    const struct failure *failure = &finding->failure;
    char signal[FIGURE_SIZE];
    format_signal(signal, failure->signal);
    write_title(page, finding->timed_out[AFTER] ? "Hang:" : "Crash:");
    fprintf(page->out, " %s %s", finding->timed_out[AFTER] ? "the time limit" : signal,
            failure->address ? "came in " : "came outside the traced code");
    if (failure->block == NO_ID) {
        if (failure->address)
            fprintf(page->out, "no block, at 0x%" PRIx64, failure->address);
        fputc('\n', page->out);
        return NULL;
    }
    const struct module *module = finding_module(finding, AFTER, failure->module);
    const struct block *block = &module->graph->blocks.items[failure->block];
    fputs(failure->address ? "" : ", after ", page->out);
    TRY(write_block(page, module, failure->block, false));
    if (!finding->is_repeat && failure->origin != NO_ID)
        TRY(write_origin(page, failure->origin_module, failure->origin));
    fputc('\n', page->out);
    return write_code(page, module, failure->block,
                      failure->address ?: block->address + block->size - block->last_size);
}

struct error *finding_write_blocks(const struct terminal *terminal, const struct finding *finding,
                                   enum mode level, const source_map *sources)
{
    CLEANUP(page_free) struct page page = {terminal, terminal->out, finding, .sources = sources};
    if (finding->divergence.exists)
        TRY(write_divergence(&page, finding_level(finding, level)));
    return finding->failure.signal ? write_failure(&page) : NULL;
}
