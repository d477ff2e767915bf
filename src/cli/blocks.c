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
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"summary", no_argument, NULL, 's'},
        {"dot", required_argument, NULL, 'd'},
        {0},
    };
    for (int option; (option = cli_next_option(argc, argv, "", options)) != -1;) {
        request->wants_json |= option == 'j';
        request->wants_summary |= option == 's';
        if (option == 'd')
            request->function = optarg;
    }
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
        .help = "Usage: ucov blocks [--summary | --json | --dot FUNCTION] BINARY\n"
                "Finds the functions and basic blocks of an ELF file without running it, and says\n"
                "which bytes and indirect jumps it could not explain.\n\n"
                "Options:\n"
                "  --summary       Only the totals\n"
                "  --json          Every block, with its probe and its successors\n"
                "  --dot FUNCTION  One function's graph for Graphviz, by name or 0xADDRESS\n\n"
                "Example:\n"
                "  ucov blocks --dot main ./program | dot -Tsvg >main.svg\n",
        .run = run);
