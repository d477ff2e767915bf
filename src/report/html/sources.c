/* Source files, with the coverage of each line. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/escape.h"
#include "report/html/site.h"

struct error *site_add_source(struct site *site, const char *path, uint32_t *id)
{
    TRY(name_set_add(&site->paths, path, id));
    if (*id < site->sources.count)
        return NULL;
    TRY(ARRAY_PUSH(site->sources, (struct site_source){0}));
    struct site_source *source = &site->sources.items[*id];
    TRY(source_file_read(&site->whereabouts->sources, path, &source->file));
    return ALLOCATE(source->marks, source->file.line_starts.count + 1UL);
}

void site_mark_line(struct site *site, uint32_t source, uint32_t line, uint32_t row, uint32_t block)
{
    if (line > site->sources.items[source].file.line_starts.count)
        return;
    const struct summary *summary = site->summary;
    const struct module *module =
        &summary->recording->modules.items[summary->functions.items[row].module];
    struct line_mark *mark = &site->sources.items[source].marks[line];
    unsigned state = 1U << module->states[block];
    if (!mark->states || (state == 1U << STATE_NOT_COVERED && !(mark->states & state))) {
        mark->row = row;
        mark->block = module->graph->blocks.items[block].address;
    }
    mark->states |= state;
    mark->count = MAX(mark->count, module->counts[block]);
}

/* Each line is [text], or [text, states, count, function, block] if it has code. */
static void write_lines(FILE *out, const struct site_source *source)
{
    for (uint32_t line = 1; line <= source->file.line_starts.count; line++) {
        const struct line_mark *mark = &source->marks[line];
        fputs(line == 1 ? "[[" : ",\n[", out);
        escape_json(out, source_file_line(&source->file, line));
        if (mark->states)
            fprintf(out, ",%u,%" PRIu64 ",%u,\"%" PRIx64 "\"", mark->states, mark->count, mark->row,
                    mark->block);
        fputc(']', out);
    }
    fputc(']', out);
}

struct error *site_write_sources(const struct site *site)
{
    for (uint32_t id = 0; id < site->sources.count; id++) {
        if (!site->sources.items[id].file.line_starts.count)
            continue;
        CLEANUP(page_file_close) struct page_file page = {0};
        TRY(site_data_open(site, "source", id, &page));
        write_lines(page.out, &site->sources.items[id]);
        TRY(site_data_finish(&page));
    }
    return NULL;
}
