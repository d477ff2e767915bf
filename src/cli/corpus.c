/* ucov corpus */
#include <string.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/parallel.h"
#include "cli/cli.h"
#include "cli/crash_groups.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/scope.h"
#include "cli/start_option.h"
#include "cli/sudo.h"
#include "fuzz/campaign.h"
#include "fuzz/corpus.h"
#include "fuzz/frontier.h"
#include "record/output.h"
#include "report/terminal.h"

enum {
    JOBS_MAX = 256
};

struct request {
    struct corpus_options options;
    const char *output, *minimized;
    uint32_t frontier_length;
};

static struct error *read_request(int argc, char **argv, struct request *request,
                                  struct scope *scope)
{
    struct corpus_options *options = &request->options;
    bool keeps_root = false;
    const struct cli_option table[] = {
        {"output", "FILE",
         "where to save the total coverage (ucov.data); a campaign's recording there is added to",
         .letter = 'o', .text = &request->output},
        {"minimize", "OUT_DIR", "copy a small subset with the same coverage there",
         .text = &request->minimized},
        {"timeout", "SECONDS", "after which an input counts as a hang (1)",
         .number = {&options->seconds, 0.001, 1e6}},
        {"frontier", "COUNT", "how many branches to list (10)",
         .whole = {&request->frontier_length, 0, UINT32_MAX}},
        {"jobs", "COUNT", "how many inputs run at once (one a core)",
         .whole = {&options->jobs, 1, JOBS_MAX}},
        {"harness", "WHERE", "call this function with the address and length of each input",
         .call = {take_harness, &options->target}},
        {"keep-root", NULL, "under sudo, run the command and write the results as root",
         .is_given = &keeps_root},
        {"start", "WHERE", "start the fork server at this function or 0xADDRESS",
         .call = {take_start, &options->target}},
        SCOPE_OPTIONS(scope),
        {0},
    };
    /* Options may stand on either side of DIR. */
    TRY(cli_take_options(argc, argv, OPTIONS_FIRST, table));
    if (optind < argc && strcmp(argv[optind - 1], "--") != 0) {
        options->folder = argv[optind++];
        TRY(cli_take_options(argc, argv, OPTIONS_FIRST, table));
    }
    options->target.record.launch.user = keeps_root ? NULL : sudo_user();
    if (!options->folder || optind == argc)
        return cli_usage_error("give a folder of inputs, then -- and a command");
    TRY(output_check_recording(request->output, argv[optind]));
    options->minimizes = request->minimized != NULL;
    return scope_finish(scope, argv + optind);
}

static void show_inputs(const struct corpus *corpus)
{
    printf("%7s  %-8s  INPUT\n", "ADDS", "RESULT");
    ARRAY_FOR(input, corpus->inputs) {
        char result[FIGURE_SIZE] = "hang";
        if (corpus_input_crashes(input))
            format_signal(result, (unsigned)WTERMSIG(input->wait_status));
        else if (!input->hangs)
            snprintf(result, sizeof(result), "exit %d", WEXITSTATUS(input->wait_status));
        printf("%7u  %-8s  ", input->added, result);
        escape_terminal(stdout, input->path);
        putchar('\n');
    }
}

static void show_figures(const struct corpus *corpus, const char *minimized)
{
    uint32_t crashes = 0, hangs = 0, useful = 0, chosen = 0;
    ARRAY_FOR(input, corpus->inputs) {
        crashes += corpus_input_crashes(input);
        hangs += input->hangs;
        useful += input->added != 0;
        chosen += input->is_chosen;
    }
    printf("\nInputs:      %u, of which %u add blocks, %u crash and %u hang\n",
           corpus->inputs.count, useful, crashes, hangs);
    if (!minimized)
        return;
    printf("Minimized:   %u copied to ", chosen);
    escape_terminal(stdout, minimized);
    putchar('\n');
}

static void show_frontier_entry(const struct terminal *terminal, const struct recording *recording,
                                const struct frontier_entry *entry)
{
    const struct module *module = &recording->modules.items[entry->module];
    const struct graph *graph = module->graph;
    const struct block *branch = &graph->blocks.items[entry->branch];
    printf("%7u  %#10lx  %#10lx  ", entry->guarded,
           branch->address + branch->size - branch->last_size,
           graph->blocks.items[entry->target].address);
    if (recording->modules.count > 1) {
        escape_terminal(stdout, path_file_name(module->path));
        putchar(':');
    }
    terminal_name(terminal, graph_function_name(graph, branch->function));
    if (graph->lines.count && graph->lines.items[entry->branch].line) {
        fputs(" at ", stdout);
        escape_terminal(stdout, graph_text(graph, graph->lines.items[entry->branch].file));
        printf(":%u", graph->lines.items[entry->branch].line);
    }
    putchar('\n');
}

static struct error *show_results(const struct corpus *corpus, const struct request *request)
{
    struct terminal terminal = {stdout, cli_wants_colour(stdout)};
    AUTO(summary) summary = NULL;
    AUTO_FREE frontier_array frontier = {0};
    TRY(summary_new(corpus->recording, &(struct selection){0}, &summary));
    TRY(frontier_find(corpus->recording, &frontier));
    show_inputs(corpus);
    TRY(crash_groups_show(corpus));
    show_figures(corpus, request->minimized);
    terminal_totals(&terminal, summary);
    for (uint32_t index = 0; index < frontier.count && index < request->frontier_length; index++) {
        if (index == 0)
            printf("\n%7s  %10s  %10s  FUNCTION\n", "GUARDS", "BRANCH", "NEVER TO");
        show_frontier_entry(&terminal, corpus->recording, &frontier.items[index]);
    }
    return NULL;
}

static struct error *run(int argc, char **argv, int *status)
{
    (void)status;
    struct request request = {.options = {.seconds = 1, .jobs = parallel_thread_count()},
                              .output = DEFAULT_RECORDING,
                              .frontier_length = 10};
    CLEANUP(scope_release) struct scope scope = {.options = &request.options.target.record};
    TRY(read_request(argc, argv, &request, &scope));
    survive_failed_writes();
    AUTO(writer) writer = NULL;
    const struct launch_user *user = request.options.target.record.launch.user;
    TRY(recording_output_open(request.output, user, &writer));
    if (request.minimized)
        TRY(corpus_prepare_folder(request.minimized, user));

    AUTO(corpus) corpus = NULL;
    TRY(corpus_measure(&request.options, &corpus));
    TRY(campaign_join_or_replace(writer, request.output, corpus->recording, &cli_observer));
    if (request.minimized)
        TRY(corpus_minimize(corpus, request.minimized, user));
    return show_results(corpus, &request);
}

COMMAND(.name = "corpus", .summary = "measure and minimize a folder of inputs",
        .usage = "Usage: ucov corpus [OPTION]... DIR -- COMMAND...\n"
                 "Runs every input in DIR through a fork server. Shows what each adds, which hang, "
                 "where they\n"
                 "crash, the total coverage, and the branches that guard the most uncovered code. "
                 "In the\n"
                 "command, @@ stands for the input file; without it the input is standard input.\n",
        .example = "  ucov corpus --minimize small out/default/queue -- ./stripped-target @@\n",
        .run = run);
