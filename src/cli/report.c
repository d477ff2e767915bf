/* ucov report: coverage for people to read. */
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "cli/cli.h"
#include "cli/source_options.h"
#include "report/annotate.h"
#include "report/call_graph.h"
#include "report/covering.h"
#include "report/html/report.h"
#include "report/tables.h"
#include "store/load.h"
#include "store/places.h"

enum {
    TERMINAL_ROW_LIMIT = 40
};

struct request {
    const char *path, *html_folder;
    struct selection selection;
    struct whereabouts whereabouts;
    struct source_filter filter;
    struct line_query query; /* of --covering */
    unsigned tables;         /* a mask of 1 << enum table_kind; 0 for all */
    struct order order;
    bool has_sort, has_limit, annotates, has_call_graph, is_folded, has_line_gate;
    double least_percent, least_line_percent;
};

static void request_free(struct request *request)
{
    ARRAY_FREE(request->selection.modules);
    ARRAY_FREE(request->selection.functions);
    ARRAY_FREE(request->whereabouts.binaries);
    ARRAY_FREE(request->whereabouts.sources);
    source_filter_free(&request->filter);
    line_query_free(&request->query);
}

static struct error *take_line(void *context, const char *line)
{
    struct line_query *query = context;
    return query->file ? cli_usage_error("--covering can be given only once")
                       : line_query_parse(line, query);
}

/* `asks_for_report` tells of any option that does not go with --covering. */
static struct error *read_options(int argc, char **argv, struct request *request,
                                  bool *asks_for_report)
{
    static const char *const kinds[] = {"function", "file", "module", NULL};
    static const char *const keys[] = {"missed", "coverage", "size", "count",
                                       "name",   "address",  NULL};
    enum table_kind kind = 0;
    const struct cli_option options[] = {
        option_source(&request->filter),
        option_exclude_source(&request->filter),
        {"function", "GLOB", "only these functions (repeatable)",
         .list = &request->selection.functions},
        {"module", "GLOB", "only these modules (repeatable)", .letter = 'm',
         .list = &request->selection.modules},
        {"by", "TABLE", "only this table: function, file or module (repeatable)",
         .choice = {&kind, kinds}},
        {"sort", "KEY", "missed (default), coverage, size, count, name or address",
         .is_given = &request->has_sort, .choice = {&request->order.key, keys}},
        {"reverse", NULL, "turn the order round", .is_given = &request->order.is_reversed},
        {"limit", "N", "at most N rows, 0 for all (default: 40 on a terminal)",
         .is_given = &request->has_limit, .whole = {&request->order.limit, 0, UINT32_MAX}},
        {"annotate", NULL, "disassembly by block, with counts and source lines",
         .is_given = &request->annotates},
        {"call-graph", NULL, "the calls in a trace, as a tree",
         .is_given = &request->has_call_graph},
        {"folded", NULL, "the same as folded stacks, for flame graphs",
         .is_given = &request->is_folded},
        {"html", "DIR", "write static pages; open DIR/index.html", .text = &request->html_folder},
        {"fail-under", "PERCENT", "exit with status 1 if fewer blocks are covered",
         .number = {&request->least_percent, 0, 100}},
        {"fail-under-lines", "PERCENT", "the same for source lines",
         .is_given = &request->has_line_gate, .number = {&request->least_line_percent, 0, 100}},
        {"covering", "FILE:LINE", "print the label or name of each recording that ran it",
         .call = {take_line, &request->query}},
        {"binary", "FILE_OR_DIR", "where a recorded file is now (repeatable)",
         .list = &request->whereabouts.binaries},
        option_map_source(&request->whereabouts.sources),
        {0},
    };
    for (const char *name;;) {
        TRY(cli_take_option(argc, argv, OPTIONS_ANYWHERE, options, &name));
        if (!name)
            return NULL;
        if (strcmp(name, "by") == 0)
            request->tables |= 1U << kind;
        *asks_for_report |= strcmp(name, "covering") != 0 && strcmp(name, "binary") != 0 &&
                            strcmp(name, "map-source") != 0;
    }
}

static struct error *read_request(int argc, char **argv, struct request *request)
{
    bool asks_for_report = false;
    TRY(read_options(argc, argv, request, &asks_for_report));
    request->has_call_graph |= request->is_folded;
    if (request->query.file)
        return asks_for_report
                   ? cli_usage_error("--covering goes only with --binary and --map-source")
                   : NULL;
    if (argc - optind > 1)
        return cli_usage_error("report takes one recording; 'ucov merge' joins several");
    request->path = optind < argc ? argv[optind] : DEFAULT_RECORDING;
    if (request->annotates + request->has_call_graph + (request->tables != 0) > 1)
        return cli_usage_error("give only one of --annotate, --call-graph and --by");
    if (request->has_call_graph &&
        (request->selection.modules.count || source_filter_applies(&request->filter)))
        return cli_usage_error("--call-graph shows all modules and sources; --function narrows it");
    if (request->has_call_graph && (request->has_limit || request->has_sort))
        cli_message("warning: --limit and --sort are for tables; --function narrows a call graph");
    if (request->annotates && !request->has_sort)
        request->order.key = SORT_ADDRESS;
    if (!request->annotates && !request->has_limit && isatty(STDOUT_FILENO))
        request->order.limit = TERMINAL_ROW_LIMIT;
    return NULL;
}

static struct error *write_call_graph(const struct request *request,
                                      const struct recording *recording)
{
    AUTO(call_graph) graph = NULL;
    TRY(call_graph_build(request->path, recording, &cli_observer, &graph));
    return call_graph_write(graph, request->is_folded ? CALL_GRAPH_FOLDED : CALL_GRAPH_TREE,
                            request->selection.functions.items, request->selection.functions.count,
                            stdout);
}

static bool is_about_lines(const struct request *request)
{
    return request->has_line_gate || source_filter_applies(&request->filter);
}

static struct error *write_tables(const struct request *request, const struct summary *summary,
                                  const struct terminal *terminal)
{
    if (request->tables & 1U << TABLE_FILES && !summary->files.count)
        cli_message("the recording has no source lines. Build with -g, or install the debug "
                    "files, and record again");
    unsigned tables = request->tables
                          ?: is_about_lines(request) ? 1U << TABLE_FILES
                         : request->html_folder      ? 1U << TABLE_MODULES
                                                     : ~0U;
    terminal_heading(terminal, summary->recording);
    putchar('\n');
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
        if (tables & 1U << kind)
            TRY(coverage_table_write(terminal, summary, kind, &request->order));
    return NULL;
}

static struct error *write_text(const struct request *request, const struct summary *summary)
{
    struct terminal terminal = {stdout, cli_wants_colour(stdout)};
    if (request->has_call_graph) {
        cli_show_gaps(summary->recording);
        return write_call_graph(request, summary->recording);
    }
    if (request->annotates)
        TRY(annotate_write(&terminal, summary, &request->order, &request->whereabouts));
    else
        TRY(write_tables(request, summary, &terminal));
    terminal_totals(&terminal, summary);
    return NULL;
}

/* Unknown blocks and gaps can only lower the share, so they never cause a pass. */
static bool passes_gate(const struct recording *recording, struct sums sums, const char *unit,
                        double least_percent)
{
    if (sums_percent(&sums) >= least_percent)
        return true;
    char share[FIGURE_SIZE];
    format_share(share, &sums);
    cli_message("%" PRIu64 " of %" PRIu64 " %s are covered (%s), which is below %g%%%s",
                sums.covered, sums_blocks(&sums), unit, share, least_percent,
                sums.unknown || !recording_is_complete(recording)
                    ? ". More may have run than could be observed"
                    : "");
    return false;
}

static struct error *add_up_lines(struct request *request, struct recording *recording,
                                  struct source_coverage **coverage)
{
    if (request->has_call_graph && !request->has_line_gate && !request->html_folder)
        return NULL;
    AUTO_FREE id_array modules = {0};
    TRY(selection_list_modules(&request->selection, recording, &modules));
    struct source_options options = {
        .map = &request->whereabouts.sources,
        .binaries = &request->whereabouts.binaries,
        .filter = &request->filter,
        .modules = &modules,
        .functions = request->selection.functions.items,
        .function_count = request->selection.functions.count,
        .wants_lines =
            is_about_lines(request) || request->html_folder || request->tables & 1U << TABLE_FILES,
        .observer = &cli_observer,
    };
    TRY(source_coverage_new(recording, &options, coverage));
    if (is_about_lines(request))
        TRY(source_coverage_require(*coverage, &request->filter, request->path));
    if (source_filter_applies(&request->filter))
        source_coverage_narrow(*coverage, recording);
    ARRAY_FOR(note, (*coverage)->notes)
        cli_message("warning: %s", *note);
    request->selection.lines = *coverage;
    request->selection.filter = &request->filter;
    return NULL;
}

static struct error *ask_recording(struct request *request, const char *path,
                                   enum line_answer *best)
{
    AUTO(recording) recording = NULL;
    AUTO(source_coverage) coverage = NULL;
    struct source_options options = {.map = &request->whereabouts.sources,
                                     .binaries = &request->whereabouts.binaries,
                                     .wants_lines = true,
                                     .ignores_markers = true};
    enum line_answer answer;
    TRY(recording_load(path, &recording));
    TRY(source_coverage_new(recording, &options, &coverage));
    TRY(line_query_ask(&request->query, coverage, &answer));
    *best = answer > *best ? answer : *best;
    if (request->query.has_changed)
        cli_message("warning: %s has changed since the build in %s, and line numbers are those of "
                    "the build",
                    request->query.found, path);
    if (answer == LINE_COVERED) {
        escape_terminal(stdout, recording->label ?: path);
        putchar('\n');
    } else if (answer == LINE_UNKNOWN || !recording_is_complete(recording)) {
        cli_message("warning: %s may have run the line, but could not observe all", path);
    }
    return NULL;
}

static struct error *list_covering(struct request *request, int count, char *const *paths)
{
    enum line_answer best = LINE_HAS_NO_CODE;
    for (int index = 0; index < (count ?: 1); index++) {
        if (!isatty(STDOUT_FILENO))
            observer_progress(&cli_observer, "reading recordings", index, count);
        TRY(ask_recording(request, count ? paths[index] : DEFAULT_RECORDING, &best));
    }
    observer_progress(&cli_observer, "reading recordings", count, count);
    if (!request->query.found)
        return error_new(ERROR_NOT_FOUND,
                         "no recording has a source file %s. '--by file' lists them",
                         request->query.file);
    if (best == LINE_HAS_NO_CODE)
        return error_new(ERROR_NOT_FOUND, "line %u of %s has no code in any of the recordings",
                         request->query.line, request->query.found);
    if (best != LINE_COVERED)
        cli_message("no recording covers line %u of %s", request->query.line, request->query.found);
    return NULL;
}

static struct error *run_report(int argc, char **argv, int *status)
{
    CLEANUP(request_free) struct request request = {0};
    TRY(read_request(argc, argv, &request));
    if (request.query.file)
        return list_covering(&request, argc - optind, argv + optind);
    AUTO(recording) recording = NULL;
    TRY(recording_load(request.path, &recording));
    TRY(places_check(&request.whereabouts.binaries, (const struct recording *[]){recording}, 1));
    AUTO(source_coverage) coverage = NULL;
    TRY(add_up_lines(&request, recording, &coverage));
    AUTO(summary) summary = NULL;
    TRY(summary_new(recording, &request.selection, &summary));
    if (request.html_folder)
        TRY(html_report_write(request.html_folder, summary, &request.whereabouts, &cli_observer));
    TRY(write_text(&request, summary));
    fflush(stdout);
    if (request.html_folder)
        cli_message("wrote %s/index.html", request.html_folder);
    if (!passes_gate(recording, summary->total, "blocks", request.least_percent))
        *status = EXIT_DIFFERENT;
    if (request.has_line_gate && !passes_gate(recording, sums_of_share(coverage->totals.lines),
                                              "lines", request.least_line_percent))
        *status = EXIT_DIFFERENT;
    return NULL;
}

COMMAND(.name = "report", .summary = "show a recording as tables, disassembly or HTML",
        .run = run_report,
        .usage = "Usage: ucov report [OPTION]... [FILE]\n"
                 "       ucov report --covering FILE:LINE RECORDING...\n"
                 "Shows the coverage in a recording (default: " DEFAULT_RECORDING
                 ") by function, source file and module.\n"
                 "The options that choose sources, functions or modules narrow the totals too.\n",
        .example = "  ucov report --sort coverage --limit 10\n"
                   "  ucov report --annotate --function 'parse_*'\n"
                   "  ucov report --source src/ --fail-under-lines 80 --html coverage\n");
