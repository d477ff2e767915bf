/* A diff as one page, with its changed lines, and both builds' blocks side by side. */
#include <inttypes.h>
#include <string.h>

#include "base/embed.h"
#include "base/escape.h"
#include "binary/demangle.h"
#include "cfg/listing.h"
#include "report/diff/alignment.h"
#include "report/diff/html_lines.h"
#include "report/diff/wording.h"
#include "report/html/page.h"
#include "source/module_lines.h"

EMBED_TEXT(diff_style, "src/report/diff/diff.css");

/* The limits keep the page quick to open, whatever was compared. */
enum {
    CONTEXT_ROWS = 1,
    MOST_FUNCTIONS = 500,
    MOST_LISTED_FUNCTIONS = 5000,
    MOST_ROWS = 200, /* of one function, beyond its share of the page's */
    PAGE_ROWS = 10000,
    MOST_INSTRUCTIONS = 12,
};

/* What is opened for a module once one of its functions is shown. */
struct module_parts {
    bool is_open;
    struct groups members[SIDES];
    struct binary *binaries[SIDES]; /* NULL if the file is gone */
    struct listing *listings[SIDES];
    struct module_lines lines[SIDES];
};

struct html_writer {
    struct page_file page;
    const struct diff *diff;
    struct module_parts *parts;
    struct source_shelf sources;
    aligned_rows rows;
    uint32_t written_rows;
};

static void html_writer_free(struct html_writer *writer)
{
    for (uint32_t module = 0; writer->parts && module < writer->diff->modules.count; module++) {
        FOR_SIDES(side) {
            groups_free(&writer->parts[module].members[side]);
            auto_listing(&writer->parts[module].listings[side]);
            module_lines_close(&writer->parts[module].lines[side]);
            auto_binary(&writer->parts[module].binaries[side]);
        }
    }
    free(writer->parts);
    source_shelf_free(&writer->sources);
    ARRAY_FREE(writer->rows);
    page_file_close(&writer->page);
}

static struct error *open_parts(struct html_writer *writer, uint32_t index)
{
    struct module_parts *parts = &writer->parts[index];
    FOR_SIDES(side) {
        const struct module *module = writer->diff->modules.items[index].modules[side];
        if (!module || parts->is_open)
            continue;
        TRY(graph_group_blocks(module->graph, &parts->members[side]));
        const binary_places *places = writer->diff->sources.binaries;
        TRY(module_lines_open(module, places, false, &parts->lines[side]));
        if (!error_discard(
                binary_locate(module->path, &module->identity, places, &parts->binaries[side])))
            TRY(listing_new(module->graph, parts->binaries[side], &parts->listings[side]));
    }
    parts->is_open = true;
    return NULL;
}

static void write_heading(FILE *out, const struct diff *diff)
{
    fputs("<header class=\"top\"><span class=\"brand\">ucov</span><code>diff", out);
    FOR_SIDES(side) {
        if (side == AFTER && diff->inputs[BEFORE].count + diff->inputs[AFTER].count > 2)
            fputs(" --versus", out);
        for (uint32_t run = 0; run < diff->inputs[side].count; run++) {
            fputc(' ', out);
            escape_markup(out, diff->inputs[side].names[run]);
        }
    }
    fputs("</code></header>\n<main>\n", out);
    for (uint32_t at = 0; diff->sources.filter && at < diff->sources.filter->patterns.count; at++) {
        const struct source_pattern *pattern = &diff->sources.filter->patterns.items[at];
        fprintf(out, "<div class=\"faint\">%s source files of <code>",
                pattern->excludes ? "Without the" : "Only the");
        escape_markup(out, pattern->text);
        fputs("</code></div>\n", out);
    }
    ARRAY_FOR(note, diff->notes) {
        fputs("<div class=\"warning\">Note: ", out);
        escape_markup(out, *note);
        fputs(".</div>\n", out);
    }
}

static void write_figure(FILE *out, const char *label, const char *unit, uint64_t value,
                         const char *remark)
{
    fprintf(out, "<div class=\"card\"><h2>%s %s</h2><strong>%" PRIu64 "</strong>%s</div>\n", label,
            unit, value, remark);
}

static void write_figures(FILE *out, const struct diff *diff)
{
    const uint64_t *counts = diff->passages.count ? diff->line_counts : diff->counts;
    const char *unit = diff->passages.count ? "lines" : "blocks";
    char covered[64];
    snprintf(covered, sizeof(covered), "%" PRIu64 " of them covered", counts[CHANGE_ADDED_COVERED]);
    fputs("<div class=\"figures\">\n", out);
    write_figure(out, "Lost", unit, counts[CHANGE_LOST], "covered only before");
    write_figure(out, "Gained", unit, counts[CHANGE_GAINED], "covered only after");
    write_figure(out, "Added", unit, changes_added(counts), covered);
    write_figure(out, "Removed", unit,
                 counts[CHANGE_REMOVED_COVERED] + counts[CHANGE_REMOVED_NOT_COVERED] +
                     counts[CHANGE_REMOVED_UNKNOWN],
                 "only in the old build");
    if (diff->counts[CHANGE_COUNT])
        write_figure(out, "Other counts of", "blocks", diff->counts[CHANGE_COUNT],
                     "ran more or less often");
    if (counts[CHANGE_FLAKY])
        write_figure(out, "Flaky", unit, counts[CHANGE_FLAKY], "vary from run to run");
    if (counts[CHANGE_UNKNOWN])
        write_figure(out, "Unknown", unit, counts[CHANGE_UNKNOWN], "not observed on one side");
    fputs("</div>\n", out);
}

static void write_overview(FILE *out, const struct diff *diff)
{
    fputs("<section class=\"card\"><header><h2>Changed blocks</h2><span class=\"faint\">", out);
    diff_write_pairing(out, diff);
    fputs("</span></header>\n<div class=\"overview functions\"><table><tbody>\n", out);
    uint32_t index = 0;
    for (; index < diff->functions.count && index < MOST_LISTED_FUNCTIONS; index++) {
        fputs("<tr><td class=\"mono\">", out);
        if (index < MOST_FUNCTIONS)
            fprintf(out, "<a href=\"#function-%u\">", index);
        changed_function_write_name(out, diff, &diff->functions.items[index], escape_markup);
        fputs(index < MOST_FUNCTIONS ? "</a></td><td>" : "</td><td>", out);
        change_counts_write(out, diff->functions.items[index].counts);
        fputs("</td></tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
    if (!diff->functions.count) {
        fputs("<p>", out);
        diff_write_totals(out, diff);
        fputs("</p>\n", out);
    }
    if (diff->functions.count > MOST_FUNCTIONS)
        fprintf(out,
                "<p>Of %u functions, the first %u are listed and the first %u shown below. The "
                "text and JSON forms have them all.</p>\n",
                diff->functions.count, index, MOST_FUNCTIONS);
    fputs("</section>\n", out);
}

static struct error *write_disassembly(FILE *out, struct listing *listing, uint32_t block)
{
    TRY(listing_read_block(listing, block));
    fputs("<pre>", out);
    uint32_t count = listing->instructions.count;
    for (uint32_t index = 0; index < count; index++) {
        /* The last instruction tells most about a block. */
        if (index == MOST_INSTRUCTIONS - 2 && count > MOST_INSTRUCTIONS) {
            fprintf(out, "(%u more)\n", count - 1 - index);
            index = count - 1;
        }
        const struct listed_instruction *listed = &listing->instructions.items[index];
        escape_markup(out, listed->text);
        if (listed->function != NO_ID) {
            const char *symbol = graph_function_name(listing->graph, listed->function);
            AUTO_FREE char *demangled = demangle(symbol);
            fputs(" &lt;", out);
            escape_markup(out, demangled ?: symbol);
            fputs("&gt;", out);
        }
        fputc('\n', out);
    }
    fputs("</pre>", out);
    return NULL;
}

static void write_block_title(FILE *out, const struct diff *diff,
                              const struct observation *observation, struct diff_place place,
                              enum side side)
{
    fprintf(out,
            "<td class=\"%s\" data-side=\"%s\"><span class=\"sign mono\" title=\"%s\">0x%" PRIx64
            "</span>",
            verdict_class(observation->verdict), side == BEFORE ? "Before" : "After",
            verdict_words(observation->verdict), place.address);
    char count[SPAN_TEXT_SIZE];
    if (diff->has_counts && observation->verdict >= VERDICT_FLAKY)
        fprintf(out, " &times;%s", format_span(observation, count));
    if (!place.file)
        return;
    fputs(" <span class=\"faint\">", out);
    escape_markup(out, path_file_name(place.file));
    fprintf(out, ":%u</span>", place.line);
}

/* Each line once, in the order of the code. */
static struct error *write_source(struct html_writer *writer, const struct line_table *table,
                                  enum side side, const struct block *block)
{
    AUTO_FREE struct map seen = {0};
    struct row_span span = block_rows(table, block);
    for (uint32_t at = span.first; at < span.end; at++) {
        const struct line_row *row = &table->rows.items[at];
        uint64_t place = (uint64_t)row->file << 32 | row->line;
        const char *text;
        if (!row->line || map_get(&seen, place) != NO_ID)
            continue;
        TRY(map_put(&seen, place, 0));
        TRY(source_shelf_recorded_line(&writer->sources, side, line_table_file(table, row->file),
                                       row->line, &text));
        if (!*text)
            continue;
        fputs("<pre class=\"source\">", writer->page.out);
        escape_markup(writer->page.out, text + strspn(text, " "));
        fputs("</pre>", writer->page.out);
    }
    return NULL;
}

static struct error *write_block(struct html_writer *writer,
                                 const struct changed_function *function,
                                 const struct aligned_row *row, enum side side)
{
    FILE *out = writer->page.out;
    const struct diff_module *module = &writer->diff->modules.items[function->module];
    uint32_t block = row->blocks[side];
    if (block == NO_ID) {
        fputs("<td></td>", out);
        return NULL;
    }
    struct observation observation = diff_observe(module, side, block);
    struct diff_place place = place_of_block(module->modules[side], block);
    write_block_title(out, writer->diff, &observation, place, side);
    const struct line_table *table = writer->parts[function->module].lines[side].table;
    if (table)
        TRY(write_source(writer, table, side, &module->modules[side]->graph->blocks.items[block]));
    struct listing *listing = writer->parts[function->module].listings[side];
    if (listing)
        TRY(write_disassembly(out, listing, block));
    fputs("</td>", out);
    return NULL;
}

static struct error *write_row(struct html_writer *writer, const struct changed_function *function,
                               const struct aligned_row *row)
{
    FILE *out = writer->page.out;
    fputs(row->change ? "<tr class=\"changed\">" : "<tr>", out);
    TRY(write_block(writer, function, row, BEFORE));
    fprintf(out, "<td class=\"middle\">%s%s%s</td>",
            row->change ? change_label(row->change->kind) : "",
            row->change && row->is_edited ? ", " : "", row->is_edited ? "edited" : "");
    TRY(write_block(writer, function, row, AFTER));
    fputs("</tr>\n", out);
    writer->written_rows++;
    return NULL;
}

static bool is_near_change(const aligned_rows *rows, uint32_t index)
{
    uint32_t first = index > CONTEXT_ROWS ? index - CONTEXT_ROWS : 0;
    for (uint32_t near = first; near <= index + CONTEXT_ROWS && near < rows->count; near++)
        if (rows->items[near].change)
            return true;
    return rows->items[index].is_edited;
}

static void write_skipped(FILE *out, uint32_t count, const char *what)
{
    if (count)
        fprintf(out, "<tr class=\"skipped\"><td colspan=\"3\">%u %s block%s</td></tr>\n", count,
                what, count == 1 ? "" : "s");
}

static struct error *write_rows(struct html_writer *writer, const struct changed_function *function)
{
    uint32_t skipped = 0, index = 0, start = writer->written_rows;
    uint32_t allowed = start < PAGE_ROWS ? MOST_ROWS + (PAGE_ROWS - start) / 4 : MOST_ROWS / 10;
    for (; index < writer->rows.count && writer->written_rows - start < allowed; index++) {
        if (!is_near_change(&writer->rows, index)) {
            skipped++;
            continue;
        }
        write_skipped(writer->page.out, skipped, "unchanged");
        skipped = 0;
        TRY(write_row(writer, function, &writer->rows.items[index]));
    }
    write_skipped(writer->page.out, skipped, "unchanged");
    write_skipped(writer->page.out, writer->rows.count - index, "further");
    return NULL;
}

static void write_column_title(const struct html_writer *writer, uint32_t module, enum side side)
{
    bool is_gone =
        writer->diff->modules.items[module].modules[side] && !writer->parts[module].binaries[side];
    fprintf(writer->page.out, "<th>%s%s</th>", side == BEFORE ? "Before" : "After",
            is_gone ? " (for disassembly, give this build with --binary)" : "");
}

static struct error *write_function(struct html_writer *writer, uint32_t index)
{
    FILE *out = writer->page.out;
    const struct changed_function *function = &writer->diff->functions.items[index];
    TRY(open_parts(writer, function->module));
    TRY(align_function(writer->diff, function, writer->parts[function->module].members,
                       &writer->rows));
    fprintf(out, "<section class=\"card\" id=\"function-%u\"><header><h2 class=\"mono\">", index);
    changed_function_write_name(out, writer->diff, function, escape_markup);
    fputs("</h2><span>", out);
    change_counts_write(out, function->counts);
    fputs("</span><span class=\"faint push\">", out);
    escape_markup(out,
                  path_file_name(diff_module_path(&writer->diff->modules.items[function->module])));
    fputs("</span></header>\n<table class=\"blocks\"><thead><tr>", out);
    write_column_title(writer, function->module, BEFORE);
    fputs("<th class=\"middle\">Change</th>", out);
    write_column_title(writer, function->module, AFTER);
    fputs("</tr></thead><tbody>\n", out);
    TRY(write_rows(writer, function));
    fputs("</tbody></table></section>\n", out);
    return NULL;
}

struct error *diff_write_html(const char *folder, const struct diff *diff)
{
    CLEANUP(html_writer_free)
    struct html_writer writer = {.diff = diff, .sources.diff = diff};
    TRY(ALLOCATE(writer.parts, diff->modules.count));
    TRY(page_prepare_folder(folder));
    TRY(page_file_open(folder, "index.html", &writer.page));
    FILE *out = writer.page.out;
    page_begin(out, "ucov diff", diff_style);
    write_heading(out, diff);
    write_figures(out, diff);
    TRY(diff_write_html_lines(out, &writer.sources));
    write_overview(out, diff);
    for (uint32_t index = 0; index < diff->functions.count && index < MOST_FUNCTIONS; index++)
        TRY(write_function(&writer, index));
    fputs("</main>\n", out);
    page_end(out, (const char *const[]){NULL});
    return page_file_finish(&writer.page);
}
