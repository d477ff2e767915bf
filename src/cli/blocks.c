/* ucov blocks: shows the analysis of a binary. */
#include "cli/cli.h"
#include "report/analysis_text.h"
#include "report/dot.h"
#include "report/export/json.h"
#include "store/cache.h"

struct request {
    bool wants_json, wants_summary;
    const char *function; /* to draw */
    const char *path;
};

static struct error *parse(int argc, char **argv, struct request *request)
{
    const struct cli_option options[] = {
        {"summary", NULL, "only the totals", .is_given = &request->wants_summary},
        {"json", NULL, "every block, with its probe and its successors",
         .is_given = &request->wants_json},
        {"dot", "FUNCTION", "one function's graph for Graphviz, by name or 0xADDRESS",
         .text = &request->function},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_ANYWHERE, options));
    if (request->wants_json + request->wants_summary + (request->function != NULL) > 1)
        return cli_usage_error("give only one of --summary, --json and --dot");
    if (argc - optind != 1)
        return cli_usage_error("give one program or library");
    request->path = argv[optind];
    return NULL;
}

static struct error *run(int argc, char **argv, int *status)
{
    (void)status;
    struct request request = {0};
    TRY(parse(argc, argv, &request));
    AUTO(binary) binary = NULL;
    AUTO(graph) graph = NULL;
    TRY(binary_open(request.path, &binary));
    TRY(cache_analyse(binary, ANALYSIS_BARE, &cli_observer, &graph));
    if (!graph->blocks.count)
        cli_message("warning: found no code in %s. If it is a debug file, name its program instead",
                    request.path);
    if (request.function)
        return dot_write(stdout, graph, binary, request.function);
    if (request.wants_json)
        return json_write_analysis(stdout, binary, graph);
    analysis_write_summary(stdout, binary, graph);
    return request.wants_summary ? NULL : analysis_write_tables(stdout, graph);
}

COMMAND(.name = "blocks", .summary = "list the functions and blocks of a program or library",
        .usage =
            "Usage: ucov blocks [--summary | --json | --dot FUNCTION] BINARY\n"
            "Finds the functions and basic blocks of an ELF file without running it, and says\n"
            "which bytes and indirect jumps it could not explain.\n",
        .example = "  ucov blocks --dot main ./program | dot -Tsvg >main.svg\n", .run = run);
