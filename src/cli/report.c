/* ucov report: coverage for people to read. */
#include <inttypes.h>

#include "cli/cli.h"
#include "report/annotate.h"
#include "report/call_graph.h"
#include "report/html/report.h"
#include "report/tables.h"
#include "store/load.h"
#include "store/places.h"

enum {
    TERMINAL_ROW_LIMIT = 40
};

enum option_id {
    OPTION_FUNCTION = 256,
    OPTION_BY,
    OPTION_SORT,
    OPTION_REVERSE,
    OPTION_LIMIT,
    OPTION_ANNOTATE,
    OPTION_CALL_GRAPH,
    OPTION_FOLDED,
    OPTION_HTML,
    OPTION_FAIL_UNDER,
    OPTION_BINARY,
    OPTION_MAP_SOURCE,
};

struct request {
    const char *path, *html_folder;
    struct selection selection;
    struct whereabouts whereabouts;
    unsigned tables; /* a mask of 1 << enum table_kind; 0 for all */
    struct order order;
    bool has_sort, has_limit, annotates, has_call_graph, is_folded;
    double least_percent;
};

static void request_free(struct request *request)
{
    ARRAY_FREE(request->selection.modules);
    ARRAY_FREE(request->selection.functions);
    ARRAY_FREE(request->whereabouts.binaries);
    ARRAY_FREE(request->whereabouts.sources);
}

static struct error *read_table_option(struct request *request, int option)
{
    static const char *const kinds[] = {"function", "file", "module", NULL};
    static const char *const keys[] = {"missed", "coverage", "size", "count",
                                       "name",   "address",  NULL};
    int choice = 0;
    if (option == OPTION_BY) {
        TRY(cli_parse_choice("--by", optarg, kinds, &choice));
        request->tables |= 1U << choice;
    } else if (option == OPTION_SORT) {
        TRY(cli_parse_choice("--sort", optarg, keys, &choice));
        request->order.key = (enum sort_key)choice;
        request->has_sort = true;
    } else if (option == OPTION_LIMIT) {
        TRY(cli_parse_whole("--limit", optarg, 0, UINT32_MAX, &request->order.limit));
        request->has_limit = true;
    } else {
        request->order.is_reversed = true;
    }
    return NULL;
}

static struct error *read_option(struct request *request, int option)
{
    switch (option) {
    case 'm':
        return ARRAY_PUSH(request->selection.modules, optarg);
    case OPTION_FUNCTION:
        return ARRAY_PUSH(request->selection.functions, optarg);
    case OPTION_ANNOTATE:
        request->annotates = true;
        return NULL;
    case OPTION_CALL_GRAPH:
    case OPTION_FOLDED:
        request->has_call_graph = true;
        request->is_folded |= option == OPTION_FOLDED;
        return NULL;
    case OPTION_HTML:
        request->html_folder = optarg;
        return NULL;
    case OPTION_FAIL_UNDER:
        return cli_parse_number("--fail-under", optarg, 0, 100, &request->least_percent);
    case OPTION_BINARY:
        return ARRAY_PUSH(request->whereabouts.binaries, optarg);
    case OPTION_MAP_SOURCE:
        return source_map_add(&request->whereabouts.sources, optarg);
    default:
        return read_table_option(request, option);
    }
}

static struct error *read_request(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {
        {"module", required_argument, NULL, 'm'},
        {"function", required_argument, NULL, OPTION_FUNCTION},
        {"by", required_argument, NULL, OPTION_BY},
        {"sort", required_argument, NULL, OPTION_SORT},
        {"reverse", no_argument, NULL, OPTION_REVERSE},
        {"limit", required_argument, NULL, OPTION_LIMIT},
        {"annotate", no_argument, NULL, OPTION_ANNOTATE},
        {"call-graph", no_argument, NULL, OPTION_CALL_GRAPH},
        {"folded", no_argument, NULL, OPTION_FOLDED},
        {"html", required_argument, NULL, OPTION_HTML},
        {"fail-under", required_argument, NULL, OPTION_FAIL_UNDER},
        {"binary", required_argument, NULL, OPTION_BINARY},
        {"map-source", required_argument, NULL, OPTION_MAP_SOURCE},
        {0},
    };
    for (int option; (option = cli_next_option(argc, argv, "m:", options)) >= 0;)
        TRY(read_option(request, option));
    if (argc - optind > 1)
        return cli_usage_error("report takes one recording; 'ucov merge' joins several");
    request->path = optind < argc ? argv[optind] : DEFAULT_RECORDING;
    if (request->annotates + request->has_call_graph + (request->tables != 0) > 1)
        return cli_usage_error("give only one of --annotate, --call-graph and --by");
    if (request->has_call_graph && request->selection.modules.count)
        return cli_usage_error("--call-graph shows all modules; --function narrows it");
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
    TRY(call_graph_build(request->path, recording, &graph));
    return call_graph_write(graph, request->is_folded ? CALL_GRAPH_FOLDED : CALL_GRAPH_TREE,
                            request->selection.functions.items, request->selection.functions.count,
                            stdout);
}

static struct error *write_tables(const struct request *request, const struct summary *summary,
                                  const struct terminal *terminal)
{
    if (request->tables & 1U << TABLE_FILES && !summary->files.count)
        cli_message("the recording has no source lines. Build with -g, or install the debug "
                    "files, and record again");
    unsigned tables = request->tables ?: request->html_folder ? 1U << TABLE_MODULES : ~0U;
    terminal_heading(terminal, summary->recording);
    putchar('\n');
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
        if (tables & 1U << kind)
            TRY(coverage_table_write(terminal, summary, kind, &request->order,
                                     &request->whereabouts.sources));
    return NULL;
}

static struct error *write_text(const struct request *request, const struct summary *summary)
{
    struct terminal terminal = {stdout, cli_wants_colour(stdout)};
    if (request->has_call_graph) {
        ARRAY_FOR(gap, summary->recording->gaps)
            cli_message("the recording is incomplete: %s", gap->description);
        return write_call_graph(request, summary->recording);
    }
    if (request->annotates)
        TRY(annotate_write(&terminal, summary, &request->order, &request->whereabouts));
    else
        TRY(write_tables(request, summary, &terminal));
    terminal_totals(&terminal, summary);
    return NULL;
}

/* Unknown blocks and gaps can only lower the share, so a pass is always deserved. */
static bool passes_gate(const struct summary *summary, double least_percent)
{
    const struct sums *total = &summary->total;
    if (sums_percent(total) >= least_percent)
        return true;
    char share[FIGURE_SIZE];
    format_share(share, total);
    cli_message("%" PRIu64 " of %" PRIu64 " blocks are covered (%s), which is below %g%%%s",
                total->covered, sums_blocks(total), share, least_percent,
                total->unknown || !recording_is_complete(summary->recording)
                    ? ". More may have run than could be observed"
                    : "");
    return false;
}

static struct error *run_report(int argc, char **argv, int *status)
{
    CLEANUP(request_free) struct request request = {0};
    TRY(read_request(argc, argv, &request));
    AUTO(recording) recording = NULL;
    TRY(recording_load(request.path, &recording));
    TRY(places_check(&request.whereabouts.binaries, (const struct recording *[]){recording}, 1));
    AUTO(summary) summary = NULL;
    TRY(summary_new(recording, &request.selection, &summary));
    if (request.html_folder)
        TRY(html_report_write(request.html_folder, summary, &request.whereabouts, &cli_observer));
    TRY(write_text(&request, summary));
    fflush(stdout);
    if (request.html_folder)
        cli_message("wrote %s/index.html", request.html_folder);
    if (!passes_gate(summary, request.least_percent))
        *status = EXIT_DIFFERENT;
    return NULL;
}

COMMAND(.name = "report", .summary = "show a recording as tables, disassembly or HTML",
        .run = run_report,
        .help =
            "Usage: ucov report [OPTION]... [FILE]\n"
            "Shows the coverage in a recording (default: " DEFAULT_RECORDING
            ") by function, source "
            "file and module.\n\n"
            "Options:\n"
            "      --function GLOB       only these functions, in the totals too (repeatable)\n"
            "  -m, --module GLOB         only these modules (repeatable)\n"
            "      --by TABLE            only this table: function, file or module (repeatable)\n"
            "      --sort KEY            missed (default), coverage, size, count, name or address\n"
            "      --reverse             turn the order round\n"
            "      --limit N             at most N rows, 0 for all (default: 40 on a terminal)\n"
            "      --annotate            disassembly by block, with counts and source lines\n"
            "      --call-graph          the calls in a trace, as a tree\n"
            "      --folded              the same as folded stacks, for flame graphs\n"
            "      --html DIR            write static pages; open DIR/index.html\n"
            "      --fail-under PERCENT  exit with status 1 if fewer blocks are covered\n"
            "      --binary FILE_OR_DIR  where a recorded file is now (repeatable)\n"
            "      --map-source OLD=NEW  look for the sources of folder OLD in NEW (repeatable)\n\n"
            "Example:\n"
            "  ucov report --sort coverage --limit 10\n"
            "  ucov report --annotate --function 'parse_*'\n"
            "  ucov report --html coverage --fail-under 80\n");
