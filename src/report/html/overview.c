/* The data of the first page: the run, and a row for each module, source file and function. */
#include <inttypes.h>

#include "base/escape.h"
#include "report/html/site.h"
#include "report/terminal.h"

static void write_sums(FILE *out, const struct sums *sums)
{
    const uint64_t figures[] = {
        sums->covered,    sums->missed, sums->unknown,    sums->excluded,   sums->bytes,
        sums->executions, sums->ways,   sums->ways_taken, sums->unresolved, sums->is_lower_bound,
    };
    for (size_t index = 0; index < LENGTH_OF(figures); index++)
        fprintf(out, "%c%" PRIu64, index ? ',' : '[', figures[index]);
    fputc(']', out);
}

static void write_run(FILE *out, const struct recording *recording)
{
    fprintf(out, "\"mode\":\"%s\",\"engine\":", mode_name(recording->mode));
    escape_json(out, recording->engine);
    fputs(",\"command\":[", out);
    ARRAY_FOR(word, recording->command) {
        fputs(word == recording->command.items ? "" : ",", out);
        escape_json(out, *word);
    }
    fputs("],\"gaps\":[", out);
    ARRAY_FOR(gap, recording->gaps) {
        fputs(gap == recording->gaps.items ? "" : ",", out);
        escape_json(out, gap->description);
    }
    char ending[FIGURE_SIZE];
    format_ending(ending, recording);
    fprintf(out, "],\"ending\":\"%s\"", ending);
}

static uint32_t row_at(const struct summary *summary, uint32_t module, uint64_t address)
{
    const struct graph *graph = summary->recording->modules.items[module].graph;
    uint32_t block = graph_block_containing(graph, address);
    for (uint32_t id = 0; block != NO_ID && id < summary->functions.count; id++) {
        const struct summary_row *row = &summary->functions.items[id];
        if (row->module == module && row->function == graph->blocks.items[block].function)
            return id;
    }
    return NO_ID;
}

static void write_crashes(FILE *out, const struct summary *summary)
{
    const struct recording *recording = summary->recording;
    fputs(",\n\"crashes\":[", out);
    ARRAY_FOR(crash, recording->crashes) {
        char signal[FIGURE_SIZE];
        format_signal(signal, crash->signal);
        fprintf(out, "%s{\"process\":%u,\"signal\":\"%s\"",
                crash == recording->crashes.items ? "" : ",", crash->process, signal);
        if (crash->module != NO_ID) {
            fprintf(out, ",\"address\":\"%" PRIx64 "\",\"function\":%d,\"path\":", crash->address,
                    (int32_t)row_at(summary, crash->module, crash->address));
            escape_json(out, recording->modules.items[crash->module].path);
        }
        fputc('}', out);
    }
    fputc(']', out);
}

/* Starts the row's array with its sums. */
static void begin_row(FILE *out, const summary_rows *rows, const struct summary_row *row)
{
    fputs(row == rows->items ? "\n[" : ",\n[", out);
    write_sums(out, &row->sums);
    fputc(',', out);
}

/* Each is [sums, path, id, build id, unexplained bytes, whether its file was found]. */
static void write_modules(FILE *out, const struct site *site)
{
    fputs(",\n\"modules\":[", out);
    ARRAY_FOR(row, site->summary->modules) {
        const struct module *module = &site->summary->recording->modules.items[row->module];
        char build_id[2 * BUILD_ID_MAX_SIZE + 1];
        format_hex(build_id, module->identity.build_id, module->identity.build_id_size);
        begin_row(out, &site->summary->modules, row);
        escape_json(out, row->name);
        fprintf(out, ",%u,\"%s\",%" PRIu64 ",%d]", row->module, build_id,
                unexplained_bytes(module->graph), site->module_has_file[row->module]);
    }
    fputc(']', out);
}

/* Each is [sums, name, module, address, chunk, the state and count of its first block]. */
static void write_functions(FILE *out, const struct site *site)
{
    const struct summary *summary = site->summary;
    fputs(",\n\"functions\":[", out);
    ARRAY_FOR(row, summary->functions) {
        const struct module *module = &summary->recording->modules.items[row->module];
        uint32_t entry = row_entry(summary, row);
        begin_row(out, &summary->functions, row);
        site_write_name(out, row->name);
        fprintf(out, ",%u,\"%" PRIx64 "\",%u,%u,%" PRIu64 "]", row->module,
                row_address(summary, row), site->chunk_of_row[row - summary->functions.items],
                module->states[entry], module->counts[entry]);
    }
    fputc(']', out);
}

static struct error *write_path(FILE *out, const struct site *site, const char *path)
{
    AUTO_FREE char *mapped = NULL;
    TRY(source_map_apply(&site->whereabouts->sources, path, &mapped));
    escape_json(out, mapped);
    return NULL;
}

/* A file is [sums, path, source], and a source is [path, whether its text was found]. */
static struct error *write_files(FILE *out, struct site *site)
{
    fputs(",\n\"files\":[", out);
    ARRAY_FOR(row, site->summary->files) {
        uint32_t source;
        TRY(name_set_add(&site->paths, row->name, &source));
        begin_row(out, &site->summary->files, row);
        TRY(write_path(out, site, row->name));
        fprintf(out, ",%u]", source);
    }
    fputs("],\n\"sources\":[", out);
    for (uint32_t source = 0; source < site->sources.count; source++) {
        fputs(source ? ",\n[" : "\n[", out);
        TRY(write_path(out, site, site->paths.names.items[source]));
        fprintf(out, ",%d]", site->sources.items[source].file.line_starts.count > 0);
    }
    fputc(']', out);
    return NULL;
}

struct error *site_write_overview(struct site *site, FILE *out)
{
    fprintf(out, "{\"hasGraphviz\":%d,\"total\":", site->layouts.has_graphviz);
    write_sums(out, &site->summary->total);
    fputc(',', out);
    write_run(out, site->summary->recording);
    write_crashes(out, site->summary);
    write_modules(out, site);
    write_functions(out, site);
    TRY(write_files(out, site));
    fputc('}', out);
    return NULL;
}
