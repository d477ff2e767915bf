/* ucov afl */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/fuzzer_messages.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/scope.h"
#include "cli/start_option.h"
#include "fuzz/afl.h"
#include "store/writer.h"

/*
 * afl-fuzz preloads AFL_PRELOAD into what it starts, which is us. We start again without it, before
 * any of its code has run. The C library is not yet set up here.
 */
static void shed_preload(int argc, char **argv, char **environment)
{
    char **preload = NULL, **entry;
    bool is_fuzzers = false;
    for (entry = environment; *entry; entry++) {
        is_fuzzers |= strncmp(*entry, "AFL_PRELOAD=", 12) == 0;
        preload = strncmp(*entry, "LD_PRELOAD=", 11) == 0 ? entry : preload;
    }
    if (argc < 2 || strcmp(argv[1], "afl") != 0 || !is_fuzzers || !preload)
        return;
    *preload = entry[-1];
    entry[-1] = NULL;
    execve((const char *)getauxval(AT_EXECFN), argv, environment);
}

__attribute__((used, section(".preinit_array"))) static __typeof__(shed_preload) *const first =
    shed_preload;

static struct error *read_options(int argc, char **argv, struct afl_options *options,
                                  struct scope *scope)
{
    bool asks_for_counts = false, asks_for_full = false;
    const struct cli_option table[] = {
        {"persistent", "WHERE", "run many inputs in one process, each from here to exit or return",
         .call = {take_persistent, &options->target}},
        {"harness", "WHERE", "call this function for each input, with its address and length",
         .call = {take_harness, &options->target}},
        {"start", "WHERE", "start the fork server here, so that start-up runs once",
         .call = {take_start, &options->target}},
        {"counts", NULL, "a map of blocks and edges with hit counts (default)",
         .is_given = &asks_for_counts},
        {"full", NULL, "a map of blocks alone", .is_given = &asks_for_full},
        SCOPE_OPTIONS(scope),
        {"output", "FILE", "where to add the campaign's coverage (ucov.data)", .letter = 'o',
         .text = &options->output},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_FIRST, table));
    options->has_counts = asks_for_counts || !asks_for_full;
    if (optind == argc)
        return cli_usage_error("give a command after --");
    if (options->output)
        TRY(output_check_recording(options->output, argv[optind]));
    return scope_finish(scope, argv + optind);
}

/* The fuzzer kills the process that it started, and its group. So another does the work and saves.
 */
static struct error *serve(const struct afl_options *options, int *status)
{
    pid_t worker = fork();
    if (worker < 0)
        return error_errno("cannot fork");
    if (worker == 0) {
        setsid();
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
    bool is_check = !getenv("__AFL_SHM_ID");
    AUTO(writer) unused = NULL;
    if (is_check && !options->output)
        TRY(writer_open(DEFAULT_RECORDING, &unused));
    writer_free(TAKE(unused));
    int wait_status;
    uint32_t bytes_set;
    TRY(afl_run_once(options, &wait_status, &bytes_set));
    if (is_check)
        cli_message("no fuzzer is listening. One run set %u bytes of the map", bytes_set);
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
    enum parent_kind parent = fuzzer_find_parent();
    struct afl_options options = {0};
    CLEANUP(scope_release) struct scope scope = {.options = &options.target.record};
    struct error *error = read_options(argc, argv, &options, &scope);
    options.target.record.observer = &fuzzer_observer;
    if (is_listening && !options.output && parent != PARENT_TOOL)
        options.output = DEFAULT_RECORDING;
    error = error ?: is_listening ? serve(&options, status) : run_once(&options, status);
    if (error) {
        fuzzer_message(error->message);
        *status = EXIT_TROUBLE;
    }
    error_free(error);
    return NULL;
}

COMMAND(.name = "afl", .summary = "let afl-fuzz fuzz a program without its source",
        .usage =
            "Usage: ucov afl [OPTION]... -- COMMAND...\n"
            "Stands between afl-fuzz and a program that was not built for it, and gives it maps,\n"
            "comparisons (-c 0) and a dictionary. Without a fuzzer it runs the command once, as a "
            "check.\n"
            "WHERE is a function or a 0xADDRESS; main is found in stripped programs too.\n",
        .example =
            "  afl-fuzz -c 0 -i in -o out -- ucov afl --persistent main -- ./stripped-target @@\n",
        .run = run);
