/* ucov diff: how coverage changed between two runs or two builds. */
#include <inttypes.h>

#include "base/parallel.h"
#include "cli/cli.h"
#include "cli/source_options.h"
#include "report/diff/diff.h"
#include "store/load.h"
#include "store/places.h"

struct request {
    word_array paths; /* those of BEFORE, then those of AFTER */
    ARRAY(struct recording *) recordings;
    uint32_t first_after;
    const char *html_folder;
    bool is_json, is_markdown, has_pairs, fails_on_lost, has_threshold, has_line_threshold;
    double threshold, line_threshold;
    binary_places binaries;
    source_map sources;
    struct source_filter filter;
};

static void request_free(struct request *request)
{
    ARRAY_FOR(recording, request->recordings)
        auto_recording(recording);
    ARRAY_FREE(request->recordings);
    ARRAY_FREE(request->paths);
    ARRAY_FREE(request->binaries);
    ARRAY_FREE(request->sources);
    source_filter_free(&request->filter);
}

static struct error *take_versus(void *context, const char *value)
{
    (void)value;
    struct request *request = context;
    if (request->first_after != NO_ID)
        return cli_usage_error("--versus divides two sides, so it can be given only once");
    request->first_after = request->paths.count;
    return NULL;
}

static struct error *read_options(int argc, char **argv, struct request *request)
{
    const struct cli_option options[] = {
        {"versus", NULL, "divides the recordings of the two sides", .call = {take_versus, request}},
        option_source(&request->filter),
        option_exclude_source(&request->filter),
        {"json", NULL, "write JSON instead of text", .is_given = &request->is_json},
        {"pairs", NULL, "with --json, list every pair of blocks", .is_given = &request->has_pairs},
        {"markdown", NULL, "write a comment for a pull request instead of text",
         .is_given = &request->is_markdown},
        {"html", "DIR", "also write a side-by-side view to DIR/index.html",
         .text = &request->html_folder},
        {"fail-on-lost", NULL, "exit with 1 only if coverage was lost",
         .is_given = &request->fails_on_lost},
        {"fail-under", "PERCENT", "exit with 1 only if fewer of the new blocks are covered",
         .is_given = &request->has_threshold, .number = {&request->threshold, 0, 100}},
        {"fail-under-lines", "PERCENT", "the same for new and changed lines",
         .is_given = &request->has_line_threshold, .number = {&request->line_threshold, 0, 100}},
        {"binary", "PATH", "a binary, or a folder of them, for the disassembly",
         .list = &request->binaries},
        option_map_source(&request->sources),
        {0},
    };
    /* Operands are taken in their order, because it matters on which side of --versus they are. */
    for (bool has_options = true; optind < argc;) {
        int first = optind ?: 1;
        const char *name = NULL;
        if (has_options)
            TRY(cli_take_option(argc, argv, OPTIONS_FIRST, options, &name));
        if (!name && optind > first) /* after "--" */
            has_options = false;
        else if (!name && optind < argc)
            TRY(ARRAY_PUSH(request->paths, argv[optind++]));
    }
    return NULL;
}

static struct error *read_request(int argc, char **argv, struct request *request)
{
    TRY(read_options(argc, argv, request));
    if (request->is_json && request->is_markdown)
        return cli_usage_error("--json and --markdown both write to standard output: give one");
    if (request->first_after == NO_ID && request->paths.count == 2)
        request->first_after = 1;
    if (request->first_after == NO_ID || request->first_after == 0 ||
        request->first_after == request->paths.count)
        return cli_usage_error("give two recordings, or several with --versus between the sides");
    if (request->has_pairs && !request->is_json)
        return cli_usage_error("--pairs needs --json");
    return NULL;
}

static struct error *write_diff(const struct request *request, const struct diff *diff)
{
    if (request->html_folder)
        TRY(diff_write_html(request->html_folder, diff));
    if (request->is_markdown)
        return diff_write_markdown(stdout, diff);
    if (!request->is_json)
        return diff_write_text(stdout, diff, cli_wants_colour(stdout));
    diff_write_json(stdout, diff, request->has_pairs);
    return NULL;
}

static bool is_under(const uint64_t counts[CHANGE_KINDS], const char *unit, double threshold)
{
    uint64_t covered = counts[CHANGE_ADDED_COVERED];
    if ((double)covered * 100 >= threshold * (double)changes_added(counts))
        return false;
    cli_message("less than %g%% of the new code is covered: %" PRIu64 " of %" PRIu64 " %s",
                threshold, covered, changes_added(counts), unit);
    return true;
}

static int judge(const struct request *request, const struct diff *diff)
{
    fflush(stdout);
    if (!diff->is_complete) {
        cli_message("a recording is incomplete, so the result is inconclusive");
        return EXIT_TROUBLE;
    }
    if (diff_compared_nothing(diff)) {
        cli_message("no block was watched on both sides, so the result is inconclusive. Record "
                    "both with the same filter");
        return EXIT_TROUBLE;
    }
    if (request->has_line_threshold && diff->misses_new_lines) {
        cli_message("not all new lines are known, so the result is inconclusive. Record where the "
                    "sources are, or leave the others out with --source");
        return EXIT_TROUBLE;
    }
    if (!request->fails_on_lost && !request->has_threshold && !request->has_line_threshold)
        return diff_has_changes(diff) ? EXIT_DIFFERENT : 0;
    bool fails =
        request->fails_on_lost && (diff->counts[CHANGE_LOST] || diff->line_counts[CHANGE_LOST]);
    if (fails)
        cli_message("coverage was lost");
    fails |= is_under(diff->counts, "blocks", request->threshold);
    fails |= is_under(diff->line_counts, "lines", request->line_threshold);
    return fails ? EXIT_DIFFERENT : 0;
}

static struct error *load(void *context, uint32_t index)
{
    struct request *request = context;
    return recording_load(request->paths.items[index], &request->recordings.items[index]);
}

static struct error *run(int argc, char **argv, int *status)
{
    CLEANUP(request_free) struct request request = {.first_after = NO_ID};
    TRY(read_request(argc, argv, &request));
    for (uint32_t index = 0; index < request.paths.count; index++)
        TRY(ARRAY_PUSH(request.recordings, NULL));
    TRY(parallel_for(request.paths.count, load, &request, NULL, "reading"));
    const struct recording *const *recordings = (void *)request.recordings.items;
    TRY(places_check(&request.binaries, recordings, request.recordings.count));
    uint32_t split = request.first_after;
    const struct diff_input inputs[SIDES] = {
        {recordings, request.paths.items, split},
        {recordings + split, request.paths.items + split, request.paths.count - split},
    };
    AUTO(diff) diff = NULL;
    struct source_options sources = {
        .map = &request.sources,
        .binaries = &request.binaries,
        .filter = &request.filter,
        .wants_lines = request.has_line_threshold || source_filter_applies(&request.filter),
        .observer = &cli_observer,
    };
    TRY(diff_recordings(inputs, &sources, &diff));
    TRY(write_diff(&request, diff));
    *status = judge(&request, diff);
    return NULL;
}

COMMAND(.name = "diff", .summary = "compare the coverage of two runs or two builds", .run = run,
        .usage =
            "Usage: ucov diff [OPTION]... BEFORE AFTER\n"
            "       ucov diff [OPTION]... BEFORE... --versus AFTER...\n"
            "\n"
            "Shows the coverage that was gained and lost, and the code that was added and\n"
            "removed, in lines where there are any and else in blocks. The recordings may be\n"
            "of two builds, and neither binary is needed. With several runs a side, code that\n"
            "varies is set apart as flaky.\n"
            "The exit status is 0 if nothing changed, 1 if something did, 2 for trouble.\n",
        .example = "  ucov record -o before.data -- ./app tests/\n"
                   "  git pull && make\n"
                   "  ucov record -o after.data -- ./app tests/\n"
                   "  ucov diff --source src/ --fail-on-lost before.data after.data\n");
