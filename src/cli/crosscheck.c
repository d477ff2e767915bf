/* ucov crosscheck: holds the probes' coverage against a branch trace or single steps. */
#include <string.h>

#include "cli/cli.h"
#include "cli/guard.h"
#include "cli/scope.h"
#include "cli/sudo.h"
#include "report/crosscheck.h"

struct request {
    word_array modules; /* first, for AUTO_FREE */
    bool is_json, keeps_root, is_live, has_run_options, is_command;
    enum witness_source source;
    enum engine_choice engine;
    const char *setup, *symfs;
};

static struct error *read_options(int argc, char **argv, struct request *request)
{
    static const char *const sources[] = {[SOURCE_AUTO] = "auto",
                                          [SOURCE_PT] = "pt",
                                          [SOURCE_BTS] = "bts",
                                          [SOURCE_STEP] = "step",
                                          NULL};
    const struct cli_option options[] = {
        {"json", NULL, "print the result as JSON", .is_given = &request->is_json},
        {"source", "SOURCE",
         "pt and bts run 'perf record'; step works anywhere, slowly (default: the best that this "
         "machine has)",
         .choice = {&request->source, sources}},
        {"module", "MODULE", "a path, or a glob on file names (default: the command's executable)",
         .letter = 'm', .list = &request->modules},
        option_engine(&request->engine),
        {"setup", "COMMAND", "a shell command that resets state before each run",
         .text = &request->setup},
        {"no-replay", NULL, "give every run the real clock, random bytes and ids",
         .is_given = &request->is_live},
        {"keep-root", NULL, "under sudo, run the commands as root",
         .is_given = &request->keeps_root},
        {"symfs", "DIR", "look for the files of PERF_DATA under DIR first",
         .text = &request->symfs},
        {0},
    };
    for (int index = 1; index < argc; index++)
        request->is_command |= strcmp(argv[index], "--") == 0;
    enum option_order order = request->is_command ? OPTIONS_FIRST : OPTIONS_ANYWHERE;
    for (const char *name = ""; name;) {
        TRY(cli_take_option(argc, argv, order, options, &name));
        request->has_run_options |= name && strcmp(name, "json") != 0 && strcmp(name, "symfs") != 0;
    }
    if (request->is_command ? optind == argc || strcmp(argv[optind - 1], "--") != 0
                            : argc - optind != 2)
        return cli_usage_error("give a command after --, or a recording and a perf.data");
    if (request->is_command && request->symfs)
        return cli_usage_error("--symfs is for a perf.data, not for a command");
    if (!request->is_command && request->has_run_options)
        return cli_usage_error("--source, --module, --engine, --setup, --no-replay and --keep-root "
                               "are for a command after --");
    return NULL;
}

static struct error *check_command(struct request *request, char **command,
                                   struct crosscheck **check)
{
    AUTO(runner) runner = NULL;
    char *const *modules;
    TRY(cli_end_list(&request->modules, &modules));
    const struct launch_user *user = request->keeps_root ? NULL : sudo_user();
    TRY(runner_new(request->setup, user, &cli_observer, &runner));
    if (!request->is_live)
        TRY(runner_start_replay(runner, 0));

    struct record_options options = {.launch.command = command,
                                     .mode = MODE_HIT,
                                     .engine = request->engine,
                                     .modules = modules,
                                     .launch.user = user,
                                     .launch.has_fixed_addresses = true,
                                     .observer = &cli_observer};
    guard_runner(runner);
    struct error *error = runner_take_input(runner, STDIN_FILENO)
                              ?: crosscheck_command(runner, &options, request->source, check);
    guard_runner(NULL);
    return error;
}

static struct error *run(int argc, char **argv, int *status)
{
    AUTO_FREE struct request request = {0};
    AUTO(crosscheck) check = NULL;
    TRY(read_options(argc, argv, &request));
    if (request.is_command) {
        TRY(check_command(&request, argv + optind, &check));
    } else {
        struct decode_options options = {
            .input = argv[optind + 1], .symfs = request.symfs, .observer = &cli_observer};
        TRY(crosscheck_files(argv[optind], &options, &check));
    }
    (request.is_json ? crosscheck_write_json : crosscheck_write_text)(check, stdout);
    static const int statuses[] = {
        [CROSSCHECK_DIFFERS] = EXIT_DIFFERENT, [CROSSCHECK_INCONCLUSIVE] = EXIT_TROUBLE};
    *status = statuses[crosscheck_verdict(check)];
    return NULL;
}

COMMAND(.name = "crosscheck", .summary = "check the probes against PT, BTS or single steps",
        .usage = "Usage: ucov crosscheck [--json] [--source auto|pt|bts|step] [-m MODULE]... -- "
                 "COMMAND...\n"
                 "       ucov crosscheck [--json] [--symfs DIR] RECORDING PERF_DATA\n"
                 "\n"
                 "Runs COMMAND under probes and again under an independent witness, or takes the "
                 "two from\n"
                 "files. Lists code that the analysis does not know, branch targets that start no "
                 "block, and\n"
                 "blocks that only one side saw. Exits with 0 if they agree, 1 if they differ, and "
                 "2 if gaps\n"
                 "or chance leave it open. The command's output is compared, not shown.\n",
        .example =
            "  ucov crosscheck --setup 'rm -f notes.txt.gz' -- gzip -k notes.txt </dev/null\n",
        .run = run);
