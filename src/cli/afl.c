/* ucov afl */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/scope.h"
#include "fuzz/afl.h"

static const char help[] =
    "Usage: ucov afl [OPTION]... -- COMMAND...\n"
    "Stands between afl-fuzz and a program that was not built for it. Inputs that reach\n"
    "nothing new run at native speed. Without a fuzzer it runs the command once, as a check.\n"
    "\n"
    "Options:\n"
    "      --full           give every input its full map, for afl-showmap, afl-cmin and afl-tmin\n"
    "      --counts         also report branch directions and hit counts; much slower\n"
    "      --start WHERE    start the fork server at this function or 0xADDRESS\n" SCOPE_HELP
    "  -o, --output FILE    where to save the campaign's coverage (ucov.data; none with --full)\n"
    "\n"
    "Example:\n"
    "  afl-fuzz -i in -o out -- ucov afl -- ./stripped-target @@\n";

static const struct option long_options[] = {
    {"full", no_argument, NULL, 'U'},
    {"counts", no_argument, NULL, 'C'},
    {"start", required_argument, NULL, 'S'},
    {"output", required_argument, NULL, 'o'},
    SCOPE_OPTIONS,
    {0},
};

static struct error *read_options(int argc, char **argv, struct afl_options *options,
                                  struct scope *scope)
{
    for (int option; (option = cli_next_option(argc, argv, "+o:m:", long_options)) != -1;) {
        if (option == 'U')
            options->is_full = true;
        else if (option == 'C')
            options->executor.counts = true;
        else if (option == 'S')
            options->executor.start = optarg;
        else if (option == 'o')
            options->output = optarg;
        else
            TRY(scope_take_option(scope, option));
    }
    if (optind == argc)
        return cli_usage_error("give a command after --");
    if (options->output)
        TRY(output_check_recording(options->output, argv[optind]));
    return scope_finish(scope, argv + optind);
}

/* The fuzzer ends the process that it started with SIGKILL, so a child does the work and saves. */
static struct error *serve(struct afl_options *options, int *status)
{
    if (!options->output && !options->is_full)
        options->output = DEFAULT_RECORDING;
    pid_t worker = fork();
    if (worker < 0)
        return error_errno("cannot fork");
    if (worker == 0) {
        survive_failed_writes();
        return afl_serve(options);
    }
    afl_hang_up();
    int wait_status;
    bool has_exited =
        TEMP_FAILURE_RETRY(waitpid(worker, &wait_status, 0)) > 0 && WIFEXITED(wait_status);
    *status = has_exited ? WEXITSTATUS(wait_status) : EXIT_TROUBLE;
    return NULL;
}

/* The caller takes us for the target, so we end as it did. */
static struct error *run_once(const struct afl_options *options, int *status)
{
    int wait_status;
    uint32_t features;
    TRY(afl_run_once(options, &wait_status, &features));
    if (!getenv("__AFL_SHM_ID"))
        cli_message("no fuzzer is listening. One run set %u bytes of the map", features);
    if (WIFSIGNALED(wait_status)) {
        signal(WTERMSIG(wait_status), SIG_DFL);
        raise(WTERMSIG(wait_status));
    }
    *status = WEXITSTATUS(wait_status);
    return NULL;
}

static struct error *run(int argc, char **argv, int *status)
{
    bool is_listening = afl_is_listening();
    struct afl_options options = {0};
    CLEANUP(scope_release) struct scope scope = {.options = &options.executor.record};
    TRY(read_options(argc, argv, &options, &scope));
    return is_listening ? serve(&options, status) : run_once(&options, status);
}

COMMAND(.name = "afl", .summary = "let afl-fuzz fuzz a program without its source", .help = help,
        .run = run);
