/* ucov merge: joins recordings. */
#include "store/merge.h"

#include "cli/cli.h"
#include "cli/output.h"
#include "store/load.h"
#include "store/trace_pairs.h"
#include "store/writer.h"

static struct error *add_file(struct recording **sum, const char *path, bool *has_counts)
{
    AUTO(recording) input = NULL;
    TRY(recording_load(path, &input));
    if (!recording_is_complete(input))
        cli_message("warning: %s is incomplete, and so is the result: %s", path,
                    input->gaps.items[0].description);
    *has_counts |= input->mode != MODE_HIT;
    if (!*sum || (*sum)->mode != MODE_HIT)
        TRY(trace_find_pairs(path, input, &cli_observer));
    return merge_add(sum, input);
}

static struct error *open_output(const char *path, struct writer **writer)
{
    if (!output_is_standard(path))
        return writer_open(path, writer);
    if (isatty(STDOUT_FILENO))
        return cli_usage_error("a recording is no text for a terminal: name a file with -o");
    return writer_open_descriptor(STDOUT_FILENO, "standard output", writer);
}

static struct error *run(int argc, char **argv, int *status)
{
    (void)status;
    const char *output = NULL;
    const struct cli_option options[] = {
        {"output", "OUT",
         "where the result goes; it may be one of the FILEs, or - for standard output. A FILE of - "
         "is standard input",
         .letter = 'o', .text = &output},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_ANYWHERE, options));
    if (!output)
        return cli_usage_error("name the result with -o");
    if (optind == argc)
        return cli_usage_error("give the recordings to merge");

    AUTO(writer) writer = NULL;
    AUTO(recording) sum = NULL;
    TRY(open_output(output, &writer));
    bool has_counts = false;
    for (int index = optind; index < argc; index++) {
        TRY(add_file(&sum, argv[index], &has_counts));
        observer_progress(&cli_observer, "merging", index + 1 - optind, argc - optind);
    }
    if (has_counts && sum->mode == MODE_HIT)
        cli_message("some of the recordings are in hit mode, so the result has no counts");
    TRY(merge_finish(sum, &cli_observer));
    return writer_finish(writer, sum);
}

COMMAND(.name = "merge", .summary = "join recordings into one",
        .usage = "Usage: ucov merge -o OUT FILE...\n"
                 "Joins recordings of any mode and from any machine, with the same result in any\n"
                 "order and grouping. Modules are matched by content, so different builds stay\n"
                 "apart. Counts add up, traces become counts, and the weakest mode wins.\n",
        .example = "  ucov merge -o ucov.data shard-*.data && ucov report\n", .run = run);
