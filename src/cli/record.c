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

struct request {
    struct record_options options;
    struct scope scope;
    ARRAY(pid_t) pids;
    char **argv;
};

static void request_free(struct request *request)
{
    scope_release(&request->scope);
    free(request->pids.items);
}

static struct error *add_pids(struct request *request, const char *list)
{
    AUTO_FREE char *copy = strdup(list);
    if (!copy)
        return error_no_memory();
    uint32_t before = request->pids.count, pid;
    for (char *rest = copy, *word; (word = strsep(&rest, ", \t\r\n"));) {
        if (!*word)
            continue;
        TRY(cli_parse_whole("-p", word, 1, INT_MAX, &pid));
        TRY(ARRAY_PUSH(request->pids, (pid_t)pid));
    }
    return request->pids.count > before
               ? NULL
               : cli_usage_error("-p was given no process id; perhaps the program does not run");
}

/* Without quotes, the ids that pidof prints are words of their own. */
static struct error *take_pids(void *context, const char *list)
{
    struct request *request = context;
    TRY(add_pids(request, list));
    while (request->argv[optind] && isdigit((unsigned char)request->argv[optind][0]))
        TRY(add_pids(request, request->argv[optind++]));
    return NULL;
}

static struct error *read_options(int argc, char **argv, struct request *request)
{
    struct record_options *options = &request->options;
    bool keeps_root = false;
    double buffer_mib = 0;
    const struct cli_option table[] = {
        {"output", "FILE", "where to save the recording (ucov.data)", .letter = 'o',
         .text = &options->output},
        {"mode", "MODE", "hit: covered or not (default); count: how often; trace: in order",
         .choice = {&options->mode, mode_names}},
        SCOPE_OPTIONS(&request->scope),
        {"pid", "PID",
         "join running processes and their children, until Ctrl-C; takes a list, as pidof prints "
         "it (repeatable)",
         .letter = 'p', .call = {take_pids, request}},
        {"duration", "SECONDS", "with -p: leave them after this time",
         .number = {&options->seconds, 0.001, 1e9}},
        {"label", "NAME", "name the run, for lcov and 'ucov report --covering'",
         .text = &options->label},
        {"no-wait", NULL, "do not wait for children that outlive the command",
         .is_given = &options->skips_orphans},
        {"keep-root", NULL, "under sudo, run the command and write the recording as root",
         .is_given = &keeps_root},
        {"keep-arguments", NULL, "store the command's arguments, which may hold secrets",
         .is_given = &options->keeps_arguments},
        {"buffer-size", "MIB", "the size of the buffer for a trace",
         .number = {&buffer_mib, 0.001, RECORD_MAX_BUFFER_SIZE >> 20}},
        {"probe-every-block", NULL, "also probe blocks whose result follows from others",
         .is_given = &options->probes_every_block},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_FIRST, table));
    options->launch.user = keeps_root ? NULL : sudo_user();
    options->buffer_size = (size_t)(buffer_mib * (1 << 20));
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

static struct error *read_request(int argc, char **argv, struct request *request)
{
    struct record_options *options = &request->options;
    TRY(read_options(argc, argv, request));
    TRY(check_for_expanded_glob(argv, &request->scope));
    if (request->pids.count)
        TRY(ARRAY_PUSH(request->pids, 0));
    options->pids = request->pids.items;
    if (!options->pids == (optind == argc))
        return cli_usage_error("give either a command after -- or -p PID");
    if (options->seconds > 0 && !options->pids)
        return cli_usage_error("--duration goes with -p");
    TRY(output_check_recording(options->output, NULL));
    return scope_finish(&request->scope, argv + optind);
}

static int exit_status(const struct recording *recording)
{
    cli_show_gaps(recording);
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
    CLEANUP(request_free)
    struct request request = {
        .options = {.output = DEFAULT_RECORDING,
                    .control = &control,
                    .omits_modules = true,
                    .stands_in = true},
        .scope.options = &request.options,
        .argv = argv,
    };
    TRY(read_request(argc, argv, &request));
    TRY(relay_signals(!request.options.pids, &control));

    struct record_result result;
    struct error *error = record_run(&request.options, &result);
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
        .usage = "Usage: ucov record [OPTION]... -- COMMAND...\n"
                 "       ucov record [OPTION]... -p PID... [--duration SECONDS]\n"
                 "Records which basic blocks of a command, or of running processes, ran.\n",
        .notes =
            "SIGUSR1 to ucov saves the results so far to FILE.snapshot. The exit status is the\n"
            "command's, or 125 if ucov failed or lost data, 126 if the command cannot be run and\n"
            "127 if it was not found.\n",
        .example = "  ucov record -- gzip -9 -c some-file >/dev/null\n"
                   "  ucov record --mode count -m build/ -- make check\n",
        .failure_status = EXIT_RECORD_FAILED, .run = run);
