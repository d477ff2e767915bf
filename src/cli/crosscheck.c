/* ucov crosscheck: holds the probes' coverage against a branch trace or single steps. */
#include <string.h>

#include "cli/cli.h"
#include "cli/guard.h"
#include "cli/sudo.h"
#include "report/crosscheck.h"

static const char help[] =
    "Usage: ucov crosscheck [--json] [--source auto|pt|bts|step] [-m MODULE]... -- COMMAND...\n"
    "       ucov crosscheck [--json] [--symfs DIR] RECORDING PERF_DATA\n"
    "\n"
    "Runs COMMAND under probes and again under an independent witness, or takes the two from\n"
    "files. Lists code that the analysis does not know, branch targets that start no block, and\n"
    "blocks that only one side saw. Exits with 0 if they agree, 1 if they differ, and 2 if gaps\n"
    "or chance leave it open. The command's output is compared, not shown.\n"
    "\n"
    "Options:\n"
    "      --json           print the result as JSON\n"
    "      --source SOURCE  pt and bts run 'perf record'; step works anywhere, slowly\n"
    "                       (default: the best that this machine has)\n"
    "  -m, --module MODULE  a path, or a glob on file names (default: the command's executable)\n"
    "      --engine ENGINE  of the probes: auto (default), bpf, ptrace or detour\n"
    "      --setup COMMAND  a shell command that resets state before each run\n"
    "      --no-replay      give every run the real clock, random bytes and ids\n"
    "      --keep-root      under sudo, run the commands as root\n"
    "      --symfs DIR      look for the files of PERF_DATA under DIR first\n"
    "\n"
    "Example:\n"
    "  ucov crosscheck --setup 'rm -f notes.txt.gz' -- gzip -k notes.txt </dev/null\n";

struct request {
    ARRAY(char *) modules; /* first, for AUTO_FREE */
    bool is_json, keeps_root, is_live, has_run_options, is_command;
    int source, engine;
    const char *setup, *symfs;
};

static struct error *read_options(int argc, char **argv, struct request *request)
{
    enum {
        JSON = 256,
        SOURCE,
        ENGINE,
        SETUP,
        NO_REPLAY,
        KEEP_ROOT,
        SYMFS
    };
    static const struct option options[] = {
        {"json", no_argument, NULL, JSON},
        {"source", required_argument, NULL, SOURCE},
        {"module", required_argument, NULL, 'm'},
        {"engine", required_argument, NULL, ENGINE},
        {"setup", required_argument, NULL, SETUP},
        {"keep-root", no_argument, NULL, KEEP_ROOT},
        {"symfs", required_argument, NULL, SYMFS},
        {"no-replay", no_argument, NULL, NO_REPLAY},
        {0},
    };
    static const char *const sources[] = {[SOURCE_AUTO] = "auto",
                                          [SOURCE_PT] = "pt",
                                          [SOURCE_BTS] = "bts",
                                          [SOURCE_STEP] = "step",
                                          NULL};
    static const char *const engines[] = {[ENGINE_AUTO] = "auto",
                                          [ENGINE_BPF] = "bpf",
                                          [ENGINE_PTRACE] = "ptrace",
                                          [ENGINE_DETOUR] = "detour",
                                          NULL};
    for (int index = 1; index < argc; index++)
        request->is_command |= strcmp(argv[index], "--") == 0;
    for (int option; (option = cli_next_option(
                          argc, argv, request->is_command ? "+m:" : "m:", options)) != -1;) {
        request->has_run_options |= option != JSON && option != SYMFS;
        if (option == JSON)
            request->is_json = true;
        else if (option == SOURCE)
            TRY(cli_parse_choice("--source", optarg, sources, &request->source));
        else if (option == ENGINE)
            TRY(cli_parse_choice("--engine", optarg, engines, &request->engine));
        else if (option == SETUP)
            request->setup = optarg;
        else if (option == NO_REPLAY)
            request->is_live = true;
        else if (option == KEEP_ROOT)
            request->keeps_root = true;
        else if (option == SYMFS)
            request->symfs = optarg;
        else
            TRY(ARRAY_PUSH(request->modules, optarg));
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
    TRY(ARRAY_PUSH(request->modules, NULL));
    const struct launch_user *user = request->keeps_root ? NULL : sudo_user();
    TRY(runner_new(request->setup, user, &cli_observer, &runner));
    if (!request->is_live)
        TRY(runner_start_replay(runner, 0));

    struct record_options options = {.launch.command = command,
                                     .mode = MODE_HIT,
                                     .engine = request->engine,
                                     .modules = request->modules.items,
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
        .help = help, .run = run);
