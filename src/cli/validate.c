/* ucov validate: whether a rewritten program does what the original does. */
#include "cli/cli.h"
#include "cli/guard.h"
#include "cli/sudo.h"
#include "report/validation/validation.h"

struct request {
    struct validate_options options;
    ARRAY(char *) files, ignored, ignored_lines;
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

static struct error *take_option(struct request *request, int option)
{
    static const char *const engines[] = {"auto", "bpf", "ptrace", "detour", NULL};
    struct validate_options *options = &request->options;
    int choice = 0;
    switch (option) {
    case 'j':
        request->is_json = true;
        return NULL;
    case 'l':
        TRY(cli_parse_choice("--level", optarg, level_names, &choice));
        options->has_level = true;
        options->level = choice;
        return NULL;
    case 'e':
        TRY(cli_parse_choice("--engine", optarg, engines, &choice));
        options->engine = choice;
        return NULL;
    case 'm':
        options->map = optarg;
        return NULL;
    case 'r':
        options->repeat = optarg;
        return NULL;
    case 'i':
        options->inputs = optarg;
        return NULL;
    case 's':
        options->setup = optarg;
        return NULL;
    case 'R':
        options->user = NULL;
        return NULL;
    case 'f':
        return ARRAY_PUSH(request->files, optarg);
    case 'I':
        return ARRAY_PUSH(request->ignored, optarg);
    case 'O':
        return ARRAY_PUSH(request->ignored_lines, optarg);
    case 'n':
        options->is_live = true;
        return NULL;
    case 't':
        return cli_parse_number("--timeout", optarg, 0.001, 1e9, &options->seconds);
    default:
        return source_map_add(&request->sources, optarg);
    }
}

/* Options may stand before, between and after the two files. What follows -- is the command's. */
static struct error *read_arguments(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"level", required_argument, NULL, 'l'},
        {"map", required_argument, NULL, 'm'},
        {"ignore", required_argument, NULL, 'I'},
        {"ignore-output", required_argument, NULL, 'O'},
        {"no-replay", no_argument, NULL, 'n'},
        {"inputs", required_argument, NULL, 'i'},
        {"file", required_argument, NULL, 'f'},
        {"setup", required_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'},
        {"engine", required_argument, NULL, 'e'},
        {"repeat", required_argument, NULL, 'r'},
        {"keep-root", no_argument, NULL, 'R'},
        {"map-source", required_argument, NULL, 'S'},
        {0},
    };
    int own_count = 1;
    while (own_count < argc && strcmp(argv[own_count], "--") != 0)
        own_count++;
    request->options.arguments = argv + own_count + (own_count < argc);
    for (int option; (option = cli_next_option(own_count, argv, "", options)) != -1;)
        TRY(take_option(request, option));
    for (int index = optind; index < own_count; index++)
        TRY(take_path(request, argv[index]));
    if (request->path_count < SIDES)
        return cli_usage_error("give the original file and the rewritten one");
    TRY(ARRAY_PUSH(request->files, NULL));
    TRY(ARRAY_PUSH(request->ignored, NULL));
    TRY(ARRAY_PUSH(request->ignored_lines, NULL));
    request->options.ignored_lines = request->ignored_lines.items;
    request->options.ignored = request->ignored.items;
    request->options.files = request->files.items;
    return NULL;
}

static struct error *run(int argc, char **argv, int *status)
{
    static const int statuses[VALIDATION_VERDICTS] = {
        [VALIDATION_DIFFERS] = EXIT_DIFFERENT, [VALIDATION_INCONCLUSIVE] = EXIT_TROUBLE};
    CLEANUP(request_free)
    struct request request = {
        .options = {.user = sudo_user(), .observer = &cli_observer, .guard = guard_runner}};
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
        .help = "Usage: ucov validate [OPTION]... ORIGINAL REWRITTEN [-- ARG...]\n"
                "\n"
                "Runs both under the same conditions, compares their output, exit status and\n"
                "blocks, and shows the first block after which they part. ORIGINAL and REWRITTEN\n"
                "are two programs; two libraries, with a command that uses them after --; or two\n"
                "recordings. Exit status: 0 same, 1 differs, 2 inconclusive or trouble.\n"
                "\n"
                "Options:\n"
                "  --level set|count|order  what must agree about the blocks (default: order)\n"
                "  --map FILE               lines of an original and a rewritten address, in hex\n"
                "  --ignore GLOB            do not compare the path inside these functions\n"
                "  --ignore-output REGEX    do not compare lines of output that match\n"
                "  --inputs DIR             once for each file: as @@ in ARG, else standard input\n"
                "  --file FILE              also compare this file, which the program writes\n"
                "  --setup COMMAND          a shell command to run before each run\n"
                "  --timeout SECONDS        for each run (default: 600 for the first, then\n"
                "                           ten times what that took, plus 5)\n"
                "  --no-replay              give every run the real clock, random bytes and ids\n"
                "  --engine ENGINE          auto (default), detour, bpf or ptrace\n"
                "  --keep-root              under sudo, run the commands as root\n"
                "  --repeat RECORDING       with recordings: a second one of the original\n"
                "  --map-source OLD=NEW     look for source files under NEW instead of OLD\n"
                "  --json                   write JSON\n"
                "\n"
                "Example:\n"
                "  ucov validate ./app ./app.bolt -- input.txt\n",
        .run = run);
