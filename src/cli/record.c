/* ucov record */
#include <errno.h>
#include <limits.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/scope.h"
#include "cli/sudo.h"

static const char help[] =
    "Usage: ucov record [OPTION]... -- COMMAND...\n"
    "       ucov record [OPTION]... -p PID [--duration SECONDS]\n"
    "Records which basic blocks of a command, or of a running process, ran.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE    where to save the recording (ucov.data)\n"
    "      --mode MODE      hit: covered or not (default); count: how often; trace: in order\n"
    "      --engine ENGINE  auto (default), bpf or ptrace\n" SCOPE_HELP
    "  -p, --pid PID        join a running process, until Ctrl-C\n"
    "      --duration SECONDS  with -p: leave it after this time\n"
    "      --no-wait        do not wait for children that outlive the command\n"
    "      --keep-root      under sudo, run the command and write the recording as root\n"
    "      --in-place       BPF: probe the files themselves and not private copies, so that\n"
    "                       other processes that run them are slowed down too\n"
    "      --buffer-size MIB   BPF: the size of the event buffer\n"
    "      --probe-every-block derive nothing from the graph that a probe could show\n"
    "\n"
    "SIGUSR1 to ucov saves the results so far to FILE.snapshot. The exit status is the\n"
    "command's, or 125 if ucov failed or lost data, 126 if the command cannot be run and\n"
    "127 if it was not found.\n"
    "\n"
    "Example:\n"
    "  ucov record -- gzip -9 -c some-file >/dev/null\n"
    "  ucov record --mode count -m libfoo.so -- make check\n";

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"mode", required_argument, NULL, 'M'},
    {"engine", required_argument, NULL, 'E'},
    {"function", required_argument, NULL, 'F'},
    SCOPE_OPTIONS,
    {"pid", required_argument, NULL, 'p'},
    {"duration", required_argument, NULL, 'D'},
    {"no-wait", no_argument, NULL, 'W'},
    {"keep-root", no_argument, NULL, 'R'},
    {"in-place", no_argument, NULL, 'I'},
    {"buffer-size", required_argument, NULL, 'B'},
    {"probe-every-block", no_argument, NULL, 'A'},
    {0},
};

static struct error *take_option(struct scope *scope, int option)
{
    static const char *const modes[] = {"hit", "count", "trace", NULL};
    static const char *const engines[] = {"auto", "bpf", "ptrace", NULL};
    struct record_options *options = scope->options;
    int choice;
    double number;
    uint32_t pid;
    switch (option) {
    case 'o':
        options->output = optarg;
        break;
    case 'M':
        TRY(cli_parse_choice("--mode", optarg, modes, &choice));
        options->mode = (enum mode)choice;
        break;
    case 'E':
        TRY(cli_parse_choice("--engine", optarg, engines, &choice));
        options->engine = (enum engine_choice)choice;
        break;
    case 'm':
    case 'F':
    case 'X':
        return scope_take_option(scope, option);
    case 'p':
        TRY(cli_parse_whole("-p", optarg, 1, INT_MAX, &pid));
        options->pid = (pid_t)pid;
        break;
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
        options->is_in_place |= option == 'I';
        options->probes_every_block |= option == 'A';
    }
    return NULL;
}

static struct error *read_request(int argc, char **argv, struct scope *scope)
{
    struct record_options *options = scope->options;
    for (int option; (option = cli_next_option(argc, argv, "+o:m:p:", long_options)) != -1;)
        TRY(take_option(scope, option));
    if (!options->pid == (optind == argc))
        return cli_usage_error("give either a command after -- or -p PID");
    if (options->seconds > 0 && !options->pid)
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
    struct record_options options = {
        .output = DEFAULT_RECORDING, .launch.user = sudo_user(), .control = &control};
    CLEANUP(scope_release) struct scope scope = {.options = &options};
    TRY(read_request(argc, argv, &scope));
    TRY(relay_signals(options.pid != 0, &control));

    struct record_result result;
    struct error *error = record_run(&options, &result);
    if (result.exec_error)
        *status = result.exec_error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    TRY(error);
    *status = exit_status(result.recording);
    recording_free(result.recording);
    return NULL;
}

COMMAND(.name = "record", .summary = "record the coverage of a command or a running process",
        .help = help, .failure_status = EXIT_RECORD_FAILED, .run = run);
