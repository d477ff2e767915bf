/* Putting the HTML report together. */
#include "report/html/report.h"

#include "base/embed.h"
#include "report/html/site.h"

EMBED_TEXT(report_style, "src/report/html/report.css");
EMBED_TEXT(report_data_script, "src/report/html/scripts/data.js");
EMBED_TEXT(report_parts_script, "src/report/html/scripts/parts.js");
EMBED_TEXT(report_table_script, "src/report/html/scripts/table.js");
EMBED_TEXT(report_treemap_script, "src/report/html/scripts/treemap.js");
EMBED_TEXT(report_overview_script, "src/report/html/scripts/overview.js");
EMBED_TEXT(report_source_script, "src/report/html/scripts/source.js");
EMBED_TEXT(report_disassembly_script, "src/report/html/scripts/disassembly.js");
EMBED_TEXT(report_graph_script, "src/report/html/scripts/graph.js");
EMBED_TEXT(report_function_script, "src/report/html/scripts/function.js");
EMBED_TEXT(report_main_script, "src/report/html/scripts/main.js");

static void site_free(struct site *site)
{
    layouts_free(&site->layouts);
    name_set_free(&site->paths);
    ARRAY_FOR(source, site->sources) {
        source_file_free(&source->file);
        free(source->marks);
    }
    ARRAY_FREE(site->sources);
    free(site->chunk_of_row);
    free(site->module_has_file);
}

static struct error *write_index(struct site *site, FILE *out)
{
    const char *const scripts[] = {
        report_data_script,
        report_parts_script,
        report_table_script,
        report_treemap_script,
        report_overview_script,
        report_source_script,
        report_disassembly_script,
        report_graph_script,
        report_function_script,
        report_main_script,
        NULL,
    };
    page_begin(out, "ucov coverage", report_style);
    fputs("<noscript><p class=\"warning\">This report needs JavaScript.</p></noscript>\n"
          "<script id=\"data\" type=\"application/json\">",
          out);
    TRY(site_write_overview(site, out));
    fputs("</script>\n", out);
    page_end(out, scripts);
    return NULL;
}

struct error *html_report_write(const char *folder, const struct summary *summary,
                                const struct whereabouts *whereabouts,
                                const struct observer *observer)
{
    CLEANUP(site_free)
    struct site site = {
        .folder = folder, .summary = summary, .whereabouts = whereabouts, .observer = observer};
    CLEANUP(page_file_close) struct page_file index = {0};
    TRY(page_prepare_folder(folder));
    TRY(page_file_open(folder, "index.html", &index));
    TRY(layouts_make(&site.layouts, summary, observer));
    /* If the rest fails, an earlier index must not be left to show the new data as its own. */
    if (!index.file.is_published)
        unlink(index.file.path);
    TRY(site_data_clear(&site));
    TRY(site_write_code(&site));
    TRY(site_write_sources(&site));
    TRY(write_index(&site, index.out));
    return page_file_finish(&index);
}
