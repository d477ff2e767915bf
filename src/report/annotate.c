/* The annotated listing. Every instruction carries its block's sign, so that grep finds it. */
#include "report/annotate.h"

#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/name_set.h"

enum {
    COUNT_WIDTH = 10
};

struct annotator {
    const struct terminal *terminal;
    const struct summary *summary;
    const struct whereabouts *whereabouts;
    struct module_view *views; /* for each module of the recording */
    struct name_set paths;
    ARRAY(struct source_file) sources; /* for each path */
    struct line_row shown;             /* the source line that was written last */
};

static void annotator_free(struct annotator *annotator)
{
    for (uint32_t id = 0; annotator->views && id < annotator->summary->recording->modules.count;
         id++)
        module_view_close(&annotator->views[id]);
    free(annotator->views);
    name_set_free(&annotator->paths);
    ARRAY_FOR(source, annotator->sources)
        source_file_free(source);
    ARRAY_FREE(annotator->sources);
}

static bool has_changed(const struct summary *summary, const char *path)
{
    ARRAY_FOR(row, summary->files)
        if (row->file->state == TEXT_CHANGED && strcmp(row->name, path) == 0)
            return true;
    return false;
}

static struct error *find_source_line(struct annotator *annotator, const char *path, uint32_t line,
                                      const char **text)
{
    uint32_t id;
    TRY(name_set_add(&annotator->paths, path, &id));
    if (id == annotator->sources.count) {
        TRY(ARRAY_PUSH(annotator->sources, (struct source_file){0}));
        AUTO_FREE char *mapped = NULL;
        TRY(source_map_apply(&annotator->whereabouts->sources, path, &mapped));
        if (!has_changed(annotator->summary, mapped))
            TRY(source_file_read(NULL, mapped, &annotator->sources.items[id]));
    }
    *text = source_file_line(&annotator->sources.items[id], line);
    return NULL;
}

static struct error *write_source(struct annotator *annotator, const struct module_view *view,
                                  uint64_t address)
{
    const struct terminal *terminal = annotator->terminal;
    const struct line_row *row =
        view->lines.table ? line_table_find(view->lines.table, address) : NULL;
    if (!row || (row->file == annotator->shown.file && row->line == annotator->shown.line))
        return NULL;
    annotator->shown = *row;
    const char *path = line_table_file(view->lines.table, row->file), *text = NULL;
    TRY(find_source_line(annotator, path, row->line, &text));
    fprintf(terminal->out, "%*s", COUNT_WIDTH + 3, "");
    terminal_ink(terminal, INK_FAINT);
    escape_terminal(terminal->out, path_file_name(path));
    fprintf(terminal->out, ":%u%s", (unsigned)row->line, text ? "  " : "");
    terminal_ink(terminal, INK_BOLD);
    escape_terminal(terminal->out, text ? text + strspn(text, " ") : "");
    terminal_ink(terminal, INK_PLAIN);
    fputc('\n', terminal->out);
    return NULL;
}

static void write_way(FILE *out, const char *label, uint64_t count)
{
    if (count == COUNT_UNKNOWN)
        fprintf(out, "%s ?", label);
    else
        fprintf(out, "%s %" PRIu64, label, count);
}

static void write_ending(FILE *out, const struct module *module, uint32_t id)
{
    const struct block *block = &module->graph->blocks.items[id];
    if (block->end == END_BRANCH && module->taken && state_is_covered(module->states[id])) {
        write_way(out, "  ; taken", module->taken[id]);
        write_way(out, ", not taken", module->not_taken[id]);
    }
    if (block->flags & BLOCK_UNRESOLVED)
        fputs("  ; targets not resolved", out);
}

static void write_crash(const struct annotator *annotator, const struct module *module,
                        uint64_t address)
{
    const struct recording *recording = annotator->summary->recording;
    ARRAY_FOR(crash, recording->crashes) {
        if (crash->address != address || crash->module != module - recording->modules.items)
            continue;
        char signal[FIGURE_SIZE];
        format_signal(signal, crash->signal);
        fputs("  ; ", annotator->terminal->out);
        terminal_ink(annotator->terminal, INK_WARNING);
        fprintf(annotator->terminal->out, "killed here by %s", signal);
        return;
    }
}

static struct error *write_block(struct annotator *annotator, const struct module_view *view,
                                 uint32_t id)
{
    static const struct {
        char sign;
        enum ink ink;
    } looks[] = {
        [STATE_NOT_COVERED] = {'!', INK_MISSED}, [STATE_COVERED] = {'|', INK_COVERED},
        [STATE_UNKNOWN] = {'?', INK_PLAIN},      [STATE_EXCLUDED] = {'-', INK_FAINT},
        [STATE_AT_LEAST] = {'|', INK_COVERED},
    };
    const struct terminal *terminal = annotator->terminal;
    const struct module *module = view->module;
    char count[FIGURE_SIZE];
    format_count(count, module, id);
    TRY(listing_read_block(view->listing, id));
    ARRAY_FOR(listed, view->listing->instructions) {
        uint64_t address = listed->instruction.address;
        TRY(write_source(annotator, view, address));
        terminal_ink(terminal, looks[module->states[id]].ink);
        fprintf(terminal->out, "%*s %c   %#" PRIx64 "  %s", COUNT_WIDTH, count,
                looks[module->states[id]].sign, address, listed->text);
        count[0] = 0;
        if (listed->function != NO_ID) {
            fputs(" <", terminal->out);
            terminal_name(terminal, graph_function_name(module->graph, listed->function));
            fputc('>', terminal->out);
        }
        if (listed == &view->listing->instructions.items[view->listing->instructions.count - 1])
            write_ending(terminal->out, module, id);
        write_crash(annotator, module, address);
        terminal_ink(terminal, INK_PLAIN);
        fputc('\n', terminal->out);
    }
    return NULL;
}

static struct error *write_function(struct annotator *annotator, const struct summary_row *row)
{
    const struct terminal *terminal = annotator->terminal;
    const struct module_view *view = &annotator->views[row->module];
    char share[FIGURE_SIZE];
    format_share(share, &row->sums);
    terminal_ink(terminal, INK_BOLD);
    terminal_name(terminal, row->name);
    terminal_ink(terminal, INK_PLAIN);
    fputs(" in ", terminal->out);
    escape_terminal(terminal->out, path_file_name(view->module->path));
    fprintf(terminal->out, ": %" PRIu64 " of %" PRIu64 " blocks covered (%s)\n", row->sums.covered,
            sums_blocks(&row->sums), share);
    annotator->shown = (struct line_row){0};
    const struct groups *blocks = &view->blocks;
    for (uint32_t at = blocks->start[row->function]; at < blocks->start[row->function + 1]; at++)
        TRY(write_block(annotator, view, blocks->members[at]));
    fputc('\n', terminal->out);
    return NULL;
}

struct error *annotate_write(const struct terminal *terminal, const struct summary *summary,
                             const struct order *order, const struct whereabouts *whereabouts)
{
    CLEANUP(annotator_free)
    struct annotator annotator = {
        .terminal = terminal, .summary = summary, .whereabouts = whereabouts};
    const struct recording *recording = summary->recording;
    TRY(ALLOCATE(annotator.views, recording->modules.count));
    AUTO_FREE id_array shown = {0};
    TRY(order_rows(&summary->functions, order, &shown));
    ARRAY_FOR(id, shown) {
        uint32_t module = summary->functions.items[*id].module;
        if (!annotator.views[module].module)
            TRY(module_view_open(&recording->modules.items[module], &whereabouts->binaries,
                                 &annotator.views[module]));
    }
    terminal_heading(terminal, recording);
    fputs("Signs:     | covered   ! not covered   ? unknown   - excluded\n\n", terminal->out);
    ARRAY_FOR(id, shown)
        TRY(write_function(&annotator, &summary->functions.items[*id]));
    return NULL;
}
