/* ucov record */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/scope.h"
#include "cli/sudo.h"

static const char help[] =
    "Usage: ucov record [OPTION]... -- COMMAND...\n"
    "       ucov record [OPTION]... -p PID... [--duration SECONDS]\n"
    "Records which basic blocks of a command, or of running processes, ran.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE    where to save the recording (ucov.data)\n"
    "      --mode MODE      hit: covered or not (default); count: how often; trace: in "
    "order\n" SCOPE_HELP
    "  -p, --pid PID        join running processes and their children, until Ctrl-C; takes\n"
    "                       a list, as pidof prints it, and may be repeated\n"
    "      --duration SECONDS  with -p: leave them after this time\n"
    "      --label NAME     name the run, for lcov and 'ucov report --covering'\n"
    "      --no-wait        do not wait for children that outlive the command\n"
    "      --keep-root      under sudo, run the command and write the recording as root\n"
    "      --keep-arguments store the command's arguments, which may hold secrets\n"
    "      --buffer-size MIB   the size of the buffer for a trace\n"
    "      --probe-every-block derive nothing from the graph that a probe could show\n"
    "\n"
    "SIGUSR1 to ucov saves the results so far to FILE.snapshot. The exit status is the\n"
    "command's, or 125 if ucov failed or lost data, 126 if the command cannot be run and\n"
    "127 if it was not found.\n"
    "\n"
    "Example:\n"
    "  ucov record -- gzip -9 -c some-file >/dev/null\n"
    "  ucov record --mode count -m build/ -- make check\n";

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"mode", required_argument, NULL, 'M'},
    SCOPE_OPTIONS,
    {"pid", required_argument, NULL, 'p'},
    {"duration", required_argument, NULL, 'D'},
    {"label", required_argument, NULL, 'L'},
    {"no-wait", no_argument, NULL, 'W'},
    {"keep-root", no_argument, NULL, 'R'},
    {"keep-arguments", no_argument, NULL, 'K'},
    {"buffer-size", required_argument, NULL, 'B'},
    {"probe-every-block", no_argument, NULL, 'A'},
    {0},
};

static struct error *take_pids(struct scope *scope, char *list)
{
    uint32_t before = scope->pids.count, pid;
    for (const char *word; (word = strsep(&list, ", \t\r\n"));) {
        if (!*word)
            continue;
        TRY(cli_parse_whole("-p", word, 1, INT_MAX, &pid));
        TRY(ARRAY_PUSH(scope->pids, (pid_t)pid));
    }
    return scope->pids.count > before
               ? NULL
               : cli_usage_error("-p was given no process id; perhaps the program does not run");
}

static struct error *take_option(struct scope *scope, int option)
{
    static const char *const modes[] = {"hit", "count", "trace", NULL};
    struct record_options *options = scope->options;
    int choice;
    double number;
    switch (option) {
    case 'o':
        options->output = optarg;
        break;
    case 'L':
        options->label = optarg;
        break;
    case 'M':
        TRY(cli_parse_choice("--mode", optarg, modes, &choice));
        options->mode = (enum mode)choice;
        break;
    case 'E':
    case 'm':
    case 'F':
    case 'X':
        return scope_take_option(scope, option);
    case 'p':
        return take_pids(scope, optarg);
    case 'D':
        return cli_parse_number("--duration", optarg, 0.001, 1e9, &options->seconds);
    case 'B':
        TRY(cli_parse_number("--buffer-size", optarg, 0.001, RECORD_MAX_BUFFER_SIZE >> 20,
                             &number));
        options->buffer_size = (size_t)(number * (1 << 20));
        break;
    case 'R':
        options->launch.user = NULL;
        break;
    default:
        options->skips_orphans |= option == 'W';
        options->keeps_arguments |= option == 'K';
        options->probes_every_block |= option == 'A';
    }
    return NULL;
}

/* The shell makes several words of a glob after -m, and the second would be run as the command. */
static struct error *check_for_expanded_glob(char **argv, const struct scope *scope)
{
    char **word = argv + optind;
    if (!scope->modules.count || strcmp(word[-1], "--") == 0)
        return NULL;
    while (*word && strcmp(*word, "--") != 0 && access(*word, F_OK) == 0)
        word++;
    return *word && strcmp(*word, "--") == 0
               ? cli_usage_error("%s stands before -- without an option. Give each module its own "
                                 "-m, or name their folder",
                                 argv[optind])
               : NULL;
}

static struct error *read_request(int argc, char **argv, struct scope *scope)
{
    struct record_options *options = scope->options;
    for (int option; (option = cli_next_option(argc, argv, "+o:m:p:", long_options)) != -1;) {
        TRY(take_option(scope, option));
        /* Without quotes, the ids that pidof prints are words of their own. */
        while (option == 'p' && optind < argc && isdigit((unsigned char)argv[optind][0]))
            TRY(take_pids(scope, argv[optind++]));
    }
    TRY(check_for_expanded_glob(argv, scope));
    if (scope->pids.count)
        TRY(ARRAY_PUSH(scope->pids, 0));
    options->pids = scope->pids.items;
    if (!options->pids == (optind == argc))
        return cli_usage_error("give either a command after -- or -p PID");
    if (options->seconds > 0 && !options->pids)
        return cli_usage_error("--duration goes with -p");
    TRY(output_check_recording(options->output, NULL));
    return scope_finish(scope, argv + optind);
}

static int exit_status(const struct recording *recording)
{
    scope_show_gaps(recording);
    if (!recording_is_complete(recording))
        return EXIT_RECORD_FAILED;
    if (!recording->has_wait_status)
        return 0;
    return WIFSIGNALED(recording->wait_status) ? 128 + WTERMSIG(recording->wait_status)
                                               : WEXITSTATUS(recording->wait_status);
}

static struct error *run(int argc, char **argv, int *status)
{
    int control;
    struct record_options options = {.output = DEFAULT_RECORDING,
                                     .launch.user = sudo_user(),
                                     .control = &control,
                                     .omits_modules = true,
                                     .stands_in = true};
    CLEANUP(scope_release) struct scope scope = {.options = &options};
    TRY(read_request(argc, argv, &scope));
    TRY(relay_signals(!options.pids, &control));

    struct record_result result;
    struct error *error = record_run(&options, &result);
    if (result.exec_error)
        *status = result.exec_error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    TRY(error);
    *status = exit_status(result.recording);
    bool has_died = result.recording->has_wait_status && WIFSIGNALED(result.recording->wait_status);
    recording_free(result.recording);
    if (has_died && *status == 128 + SIGINT)
        relay_die_if_interrupted();
    return NULL;
}

COMMAND(.name = "record", .summary = "record the coverage of a command or a running process",
        .help = help, .failure_status = EXIT_RECORD_FAILED, .run = run);
