/* The data of the first page: the run, and a row for each module, source file and function. */
#include "report/export/json.h"
#include "report/html/site.h"
#include "report/terminal.h"

static void write_sums(struct json *json, const char *key, const struct sums *sums)
{
    const uint64_t figures[] = {
        sums->covered,      sums->missed,     sums->unknown,        sums->excluded,
        sums->bytes,        sums->executions, sums->ways,           sums->ways_taken,
        sums->ways_unknown, sums->unresolved, sums->is_lower_bound,
    };
    json_begin_array(json, key);
    for (size_t index = 0; index < LENGTH_OF(figures); index++)
        json_unsigned(json, NULL, figures[index]);
    json_end(json);
}

static void write_totals(struct json *json, const struct summary *summary)
{
    const struct source_totals *totals = summary_lines(summary) ?: &(struct source_totals){0};
    struct sums ways = summary_ways(summary), lines = sums_of_share(totals->lines),
                functions = sums_of_share(totals->functions);
    write_sums(json, "total", &summary->total);
    write_sums(json, "wayTotal", &ways);
    write_sums(json, "lineTotal", &lines);
    write_sums(json, "functionTotal", &functions);
}

static void write_option(struct json *json, const char *option, const char *value)
{
    json_begin_array(json, NULL);
    json_string(json, NULL, option);
    json_string(json, NULL, value);
    json_end(json);
}

/* A filter is [option, value]. */
static void write_limits(struct json *json, const struct selection *selection)
{
    json_begin_array(json, "filters");
    for (uint32_t at = 0; selection->filter && at < selection->filter->patterns.count; at++) {
        const struct source_pattern *pattern = &selection->filter->patterns.items[at];
        write_option(json, pattern->excludes ? "--exclude-source" : "--source", pattern->text);
    }
    ARRAY_FOR(glob, selection->modules)
        write_option(json, "--module", *glob);
    ARRAY_FOR(glob, selection->functions)
        write_option(json, "--function", *glob);
    json_end(json);
    json_begin_array(json, "notes");
    for (uint32_t at = 0; selection->lines && at < selection->lines->notes.count; at++)
        json_string(json, NULL, selection->lines->notes.items[at]);
    json_end(json);
    json_unsigned(json, "markedLines", selection->lines ? selection->lines->marked_lines : 0);
}

static void write_crashes(struct json *json, const struct html_site *site)
{
    const struct recording *recording = site->summary->recording;
    json_bool(json, "expectsCrashes", crashes_are_expected(recording));
    json_begin_array(json, "crashes");
    ARRAY_FOR(crash, recording->crashes) {
        char signal[FIGURE_SIZE];
        format_signal(signal, crash->signal);
        json_begin_object(json, NULL);
        json_unsigned(json, "process", crash->process);
        json_string(json, "signal", signal);
        if (crash->module != NO_ID) {
            const struct module *module = &recording->modules.items[crash->module];
            uint32_t block = graph_block_containing(module->graph, crash->address);
            json_address(json, "address", crash->address);
            json_string(json, "path", module->path);
            if (block != NO_ID)
                json_unsigned(
                    json, "function",
                    site->modules[crash->module].rows[module->graph->blocks.items[block].function]);
        }
        json_end(json);
    }
    json_end(json);
}

/* Starts the row's array with its sums. */
static void begin_row(struct json *json, const struct summary_row *row)
{
    json_begin_array(json, NULL);
    write_sums(json, NULL, &row->sums);
}

/* For the search: [row, start, size] for each stretch of code that belongs to one function. */
static void write_stretches(struct json *json, const struct graph *graph, const uint32_t *rows)
{
    const struct block *blocks = graph->blocks.items;
    json_begin_array(json, NULL);
    for (uint32_t first = 0, last; first < graph->blocks.count; first = last + 1) {
        uint32_t function = blocks[first].function;
        for (last = first; last + 1 < graph->blocks.count && blocks[last + 1].function == function;)
            last++;
        if (rows[function] == NO_ID || (graph->functions.items[function].flags & FUNCTION_IMPORT))
            continue;
        json_begin_array(json, NULL);
        json_unsigned(json, NULL, rows[function]);
        json_address(json, NULL, blocks[first].address);
        json_unsigned(json, NULL, blocks[last].address + blocks[last].size - blocks[first].address);
        json_end(json);
    }
    json_end(json);
}

/* Each is [sums, path, id, build id, unexplained bytes, whether its file was found, stretches]. */
static void write_modules(struct json *json, const struct html_site *site)
{
    json_begin_array(json, "modules");
    ARRAY_FOR(row, site->summary->modules) {
        const struct module *module = &site->summary->recording->modules.items[row->module];
        char build_id[2 * BUILD_ID_MAX_SIZE + 1];
        format_hex(build_id, module->identity.build_id, module->identity.build_id_size);
        begin_row(json, row);
        json_string(json, NULL, row->name);
        json_unsigned(json, NULL, row->module);
        json_string(json, NULL, build_id);
        json_unsigned(json, NULL, unexplained_bytes(module->graph));
        json_bool(json, NULL, site->modules[row->module].has_file || !sums_blocks(&row->sums));
        write_stretches(json, module->graph, site->modules[row->module].rows);
        json_end(json);
    }
    json_end(json);
}

/* Each is [sums, name, module, address, chunk, the state and count of its first block]. */
static void write_functions(struct json *json, const struct html_site *site)
{
    const struct summary *summary = site->summary;
    json_begin_array(json, "functions");
    ARRAY_FOR(row, summary->functions) {
        const struct module *module = &summary->recording->modules.items[row->module];
        uint32_t entry = row_entry(summary, row);
        begin_row(json, row);
        site_write_name(json, row->name);
        json_unsigned(json, NULL, row->module);
        json_address(json, NULL, row_address(summary, row));
        json_unsigned(json, NULL, site->chunk_of_row[row - summary->functions.items]);
        json_unsigned(json, NULL, module->states[entry]);
        json_unsigned(json, NULL, module->counts[entry]);
        json_end(json);
    }
    json_end(json);
}

/* A file is [sums, the state of its text], and is the source of the same number. */
static void write_files(struct json *json, const struct html_site *site)
{
    json_begin_array(json, "sources");
    ARRAY_FOR(path, site->paths.names)
        json_string(json, NULL, *path);
    json_end(json);
    json_begin_array(json, "files");
    ARRAY_FOR(row, site->summary->files) {
        begin_row(json, row);
        json_unsigned(json, NULL, row->file->state);
        json_end(json);
    }
    json_end(json);
}

/* Each is [sums, name, source, line]. */
static void write_source_functions(struct json *json, const struct html_site *site)
{
    json_begin_array(json, "sourceFunctions");
    ARRAY_FOR(row, site->summary->source_functions) {
        begin_row(json, row);
        site_write_name(json, row->name);
        json_unsigned(json, NULL, name_set_find(&site->paths, row->file->path));
        json_unsigned(json, NULL, row->line);
        json_end(json);
    }
    json_end(json);
}

void site_write_overview(const struct html_site *site, FILE *out)
{
    struct json json = {.out = out, .is_compact = true};
    char ending[FIGURE_SIZE];
    format_ending(ending, site->summary->recording);
    json_begin_object(&json, NULL);
    json_address(&json, "stamp", site->stamp);
    json_write_run(&json, site->summary->recording);
    json_string(&json, "ending", ending);
    write_totals(&json, site->summary);
    write_limits(&json, &site->summary->selection);
    write_crashes(&json, site);
    write_modules(&json, site);
    write_functions(&json, site);
    write_files(&json, site);
    write_source_functions(&json, site);
    json_end(&json);
}
