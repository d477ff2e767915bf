/* Source files, with the coverage of each line. */
#include "base/parallel.h"
#include "report/html/site.h"

/* [number, count, whether that is unsure, ways taken, ways], and a function and block with its
 * code. */
static void write_line(struct json *json, const struct html_site *site,
                       const struct coverage_file *file, const struct coverage_line *line)
{
    struct share ways = coverage_line_ways(file, line);
    const uint64_t figures[] = {line->number, line->runs.count, line->runs.is_unsure, ways.covered,
                                ways.all};
    json_begin_array(json, NULL);
    for (size_t index = 0; index < LENGTH_OF(figures); index++)
        json_unsigned(json, NULL, figures[index]);
    if (line->module != NO_ID) {
        const struct graph *graph = site->summary->recording->modules.items[line->module].graph;
        const struct block *block = &graph->blocks.items[line->block];
        site_write_id(json, site->modules[line->module].rows[block->function]);
        json_address(json, NULL, block->address);
    }
    json_end(json);
}

/* A file that has changed goes without its text, on which the marks would fall wrongly. */
static struct error *write_source(void *context, uint32_t id)
{
    const struct html_site *site = context;
    const struct coverage_file *file = site->summary->files.items[id].file;
    CLEANUP(source_file_free) struct source_file text = {0};
    CLEANUP(site_data_close) struct site_data data = {0};
    if (file->state >= TEXT_UNCHECKED)
        TRY(source_file_read(NULL, file->path, &text));
    TRY(site_data_open(site, "source", id, &data));
    json_begin_object(&data.json, NULL);
    json_begin_array(&data.json, "text");
    for (uint32_t line = 1; line <= text.line_starts.count; line++)
        json_string(&data.json, NULL, source_file_line(&text, line));
    json_end(&data.json);
    json_begin_array(&data.json, "lines");
    ARRAY_FOR(line, file->lines)
        write_line(&data.json, site, file, line);
    json_end(&data.json);
    json_end(&data.json);
    return site_data_finish(&data);
}

struct error *site_write_sources(struct html_site *site)
{
    return parallel_for(site->summary->files.count, write_source, site, site->observer,
                        "writing sources");
}
