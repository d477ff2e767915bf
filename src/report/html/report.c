/* Putting the HTML report together. */
#include "report/html/report.h"

#include <string.h>
#include <xxhash.h>

#include "base/embed.h"
#include "base/hash.h"
#include "report/html/site.h"

EMBED_TEXT(report_style, "src/report/html/report.css");
EMBED_TEXT(report_data_script, "src/report/html/scripts/data.js");
EMBED_TEXT(report_parts_script, "src/report/html/scripts/parts.js");
EMBED_TEXT(report_table_script, "src/report/html/scripts/table.js");
EMBED_TEXT(report_treemap_script, "src/report/html/scripts/treemap.js");
EMBED_TEXT(report_overview_script, "src/report/html/scripts/overview.js");
EMBED_TEXT(report_source_script, "src/report/html/scripts/source.js");
EMBED_TEXT(report_disassembly_script, "src/report/html/scripts/disassembly.js");
EMBED_TEXT(report_layout_script, "src/report/html/scripts/layout.js");
EMBED_TEXT(report_graph_script, "src/report/html/scripts/graph.js");
EMBED_TEXT(report_function_script, "src/report/html/scripts/function.js");
EMBED_TEXT(report_main_script, "src/report/html/scripts/main.js");

static void site_free(struct html_site *site)
{
    for (uint32_t id = 0; site->modules && id < site->summary->recording->modules.count; id++)
        free(site->modules[id].rows);
    free(site->modules);
    name_set_free(&site->paths);
    ARRAY_FREE(site->callers);
    free(site->chunk_of_row);
}

/* Of what the ids and marks in the data files depend on, so that equal reports are equal files. */
static uint64_t stamp_of(const struct summary *summary)
{
    uint64_t stamp = 0;
    ARRAY_FOR(module, summary->recording->modules) {
        size_t count = module->graph->blocks.count;
        stamp = XXH3_64bits_withSeed(&module->identity, sizeof(module->identity), stamp);
        stamp = XXH3_64bits_withSeed(module->states, count, stamp);
        stamp = XXH3_64bits_withSeed(module->counts, count * sizeof(*module->counts), stamp);
    }
    ARRAY_FOR(row, summary->functions)
        stamp = hash_mix(stamp, (uint64_t)row->module << 32 | row->function);
    ARRAY_FOR(row, summary->files)
        stamp = XXH3_64bits_withSeed(row->name, strlen(row->name),
                                     hash_mix(hash_mix(stamp, row->file->state), row->sums.bytes));
    return stamp;
}

static void write_index(const struct html_site *site, FILE *out)
{
    const char *const scripts[] = {
        report_data_script,        report_parts_script,    report_table_script,
        report_treemap_script,     report_overview_script, report_source_script,
        report_disassembly_script, report_layout_script,   report_graph_script,
        report_function_script,    report_main_script,     NULL,
    };
    page_begin(out, "ucov coverage", report_style);
    fputs("<noscript><p class=\"warning\">This report needs JavaScript.</p></noscript>\n"
          "<script id=\"data\" type=\"application/json\">",
          out);
    site_write_overview(site, out);
    fputs("</script>\n", out);
    page_end(out, scripts);
}

struct error *html_report_write(const char *folder, const struct summary *summary,
                                const struct whereabouts *whereabouts,
                                const struct observer *observer)
{
    CLEANUP(site_free)
    struct html_site site = {
        .folder = folder, .summary = summary, .whereabouts = whereabouts, .observer = observer};
    CLEANUP(page_file_close) struct page_file index = {0};
    TRY(page_prepare_folder(folder));
    TRY(page_file_open(folder, "index.html", &index));
    site.stamp = stamp_of(summary);
    uint32_t source;
    ARRAY_FOR(row, summary->files)
        TRY(name_set_add(&site.paths, row->name, &source));
    TRY(site_link_functions(&site));
    /* If the rest fails, an earlier index must not be left to show the new data as its own. */
    if (!index.file.is_published)
        unlink(index.file.path);
    TRY(site_data_clear(&site));
    TRY(site_write_code(&site));
    TRY(site_write_sources(&site));
    write_index(&site, index.out);
    return page_file_finish(&index);
}
