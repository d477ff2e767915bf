/* ucov validate: whether a rewritten program does what the original does. */
#include "cli/cli.h"
#include "cli/guard.h"
#include "cli/scope.h"
#include "cli/source_options.h"
#include "cli/sudo.h"
#include "report/validation/validation.h"

struct request {
    struct validate_options options;
    word_array files, ignored, ignored_lines;
    source_map sources;
    unsigned path_count;
    bool is_json;
};

static void request_free(struct request *request)
{
    ARRAY_FREE(request->files);
    ARRAY_FREE(request->ignored);
    ARRAY_FREE(request->ignored_lines);
    ARRAY_FREE(request->sources);
}

static struct error *take_path(struct request *request, const char *path)
{
    if (request->path_count == SIDES)
        return cli_usage_error("'%s' is one file too many. The program's arguments go after --",
                               path);
    request->options.paths[request->path_count++] = path;
    return NULL;
}

static struct error *read_options(int argc, char **argv, struct request *request)
{
    struct validate_options *options = &request->options;
    bool keeps_root = false;
    const struct cli_option table[] = {
        {"level", "set|count|order", "what must agree about the blocks (default: order)",
         .is_given = &options->has_level, .choice = {&options->level, level_names}},
        {"map", "FILE", "lines of an original and a rewritten address, in hex",
         .text = &options->map},
        {"ignore", "GLOB", "do not compare the path inside these functions",
         .list = &request->ignored},
        {"ignore-output", "REGEX", "do not compare lines of output that match",
         .list = &request->ignored_lines},
        {"inputs", "DIR", "once for each file: as @@ in ARG, else standard input",
         .text = &options->inputs},
        {"file", "FILE", "also compare this file, which the program writes",
         .list = &request->files},
        {"setup", "COMMAND", "a shell command to run before each run", .text = &options->setup},
        {"timeout", "SECONDS",
         "for each run (default: 600 for the first, then ten times what that took, plus 5)",
         .number = {&options->seconds, 0.001, 1e9}},
        {"no-replay", NULL, "give every run the real clock, random bytes and ids",
         .is_given = &options->is_live},
        option_engine(&options->engine),
        {"keep-root", NULL, "under sudo, run the commands as root", .is_given = &keeps_root},
        {"repeat", "RECORDING", "with recordings: a second one of the original",
         .text = &options->repeat},
        option_map_source(&request->sources),
        {"json", NULL, "write JSON", .is_given = &request->is_json},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_ANYWHERE, table));
    options->user = keeps_root ? NULL : sudo_user();
    TRY(cli_end_list(&request->files, &options->files));
    TRY(cli_end_list(&request->ignored, &options->ignored));
    return cli_end_list(&request->ignored_lines, &options->ignored_lines);
}

/* Options may stand before, between and after the two files. What follows -- is the command's. */
static struct error *read_arguments(int argc, char **argv, struct request *request)
{
    int own_count = 1;
    while (own_count < argc && strcmp(argv[own_count], "--") != 0)
        own_count++;
    request->options.arguments = argv + own_count + (own_count < argc);
    TRY(read_options(own_count, argv, request));
    for (int index = optind; index < own_count; index++)
        TRY(take_path(request, argv[index]));
    if (request->path_count < SIDES)
        return cli_usage_error("give the original file and the rewritten one");
    return NULL;
}

static struct error *run(int argc, char **argv, int *status)
{
    static const int statuses[VALIDATION_VERDICTS] = {
        [VALIDATION_DIFFERS] = EXIT_DIFFERENT, [VALIDATION_INCONCLUSIVE] = EXIT_TROUBLE};
    CLEANUP(request_free)
    struct request request = {.options = {.observer = &cli_observer, .guard = guard_runner}};
    TRY(read_arguments(argc, argv, &request));
    AUTO(validation) validation = NULL;
    TRY(validate(&request.options, &validation));
    *status = statuses[validation->finding.verdict];
    if (request.is_json)
        return validation_write_json(stdout, validation);
    struct terminal terminal = {stdout, cli_wants_colour(stdout)};
    return validation_write_text(&terminal, validation, &request.sources);
}

COMMAND(.name = "validate", .summary = "check that a rewritten program does what the original does",
        .usage = "Usage: ucov validate [OPTION]... ORIGINAL REWRITTEN [-- ARG...]\n"
                 "\n"
                 "Runs both under the same conditions, compares their output, exit status and\n"
                 "blocks, and shows the first block after which they part. ORIGINAL and REWRITTEN\n"
                 "are two programs; two libraries, with a command that uses them after --; or two\n"
                 "recordings. Exit status: 0 same, 1 differs, 2 inconclusive or trouble.\n",
        .example = "  ucov validate ./app ./app.bolt -- input.txt\n", .run = run);
