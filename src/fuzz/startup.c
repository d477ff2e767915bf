/* Runs the target to an address under the supervisor, and puts the fork server's code into it. */
#include "fuzz/startup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "arch/relocator.h"
#include "binary/demangle.h"
#include "fuzz/environment.h"
#include "process/auxiliary.h"
#include "process/tracee.h"
#include "record/arming.h"
#include "record/rendezvous.h"
#include "record/standalone.h"
#include "store/cache.h"

static const char *const option_of_style[] = {"--start", "--persistent", "--harness"};

static uint32_t find_block(const struct graph *graph, const char *point)
{
    if (strncmp(point, "0x", 2) == 0) {
        char *end;
        uint64_t address = strtoull(point, &end, 16);
        return *end ? NO_ID : graph_block_at(graph, address);
    }
    for (uint32_t function = 0; function < graph->functions.count; function++)
        if (symbol_matches(point, graph_function_name(graph, function)))
            return graph->functions.items[function].entry;
    return NO_ID;
}

/* Sets the starting point if it lies in the placement's file. */
static struct error *find_in_file(struct startup *startup, const struct placement *placement)
{
    AUTO(binary) own_binary = NULL;
    AUTO(graph) own_graph = NULL;
    const struct probed_module *module = placement->module;
    if (!module && error_discard(binary_open(placement->file->path, &own_binary)))
        return NULL;
    if (!module)
        TRY(cache_analyse(own_binary, ANALYSIS_BARE, startup->options.record.observer, &own_graph));
    const struct graph *graph = module ? module->plan->graph : own_graph;
    uint32_t id = find_block(graph, startup->options.start);
    uint64_t offset;
    if (id == NO_ID ||
        !binary_offset_of(module ? module->binary : own_binary, graph->blocks.items[id].address,
                          &offset) ||
        !placement_overlaps(placement, placement->file_base + offset,
                            placement->file_base + offset + 1))
        return NULL;
    const struct block *block = &graph->blocks.items[id];
    startup->pointer = placement->file_base + offset;
    startup->is_function = block->flags & BLOCK_ENTRY &&
                           strcmp(graph_function_name(graph, block->function), "main") != 0;
    return NULL;
}

/* Looks in the program first, whether or not it is traced, and then in the modules. */
static struct error *find_point(struct startup *startup, uint64_t entry)
{
    const struct target_options *options = &startup->options;
    const struct space *space = thread_space(startup->thread);
    startup->pointer = 0;
    ARRAY_FOR(placement, space->placements)
        if (placement_overlaps(placement, entry, entry + 1) && !startup->pointer)
            TRY(find_in_file(startup, placement));
    ARRAY_FOR(placement, space->placements)
        if (placement->module && !startup->pointer)
            TRY(find_in_file(startup, placement));
    if (!startup->pointer)
        return error_new(ERROR_NOT_FOUND,
                         "%s %s is no function and no block of the program or of a module that it "
                         "loads at start. 'ucov blocks' lists them",
                         option_of_style[options->style], options->start);
    if (options->style == FORK_HARNESS && !startup->is_function)
        return error_new(ERROR_INVALID,
                         "--harness %s is not the start of a function that takes an input",
                         options->start);
    return NULL;
}

static struct error *ended_early(const struct startup *startup)
{
    int status = startup->session.command_status;
    return error_new(ERROR_INVALID,
                     "%s ended, with %s %d, before it reached %s, where the fork server starts",
                     startup->launch.program, WIFEXITED(status) ? "status" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                     startup->options.start ?: "its entry point");
}

static struct error *run_to_pointer(struct startup *startup)
{
    struct supervisor *supervisor = &startup->supervisor;
    struct thread **thread = &startup->thread;
    const char *program = startup->launch.program;
    TRY(rendezvous_run_to(supervisor, startup->pointer, startup->options.fuzzer ?: -1, thread));
    if (!*thread)
        return ended_early(startup);
    return WSTOPSIG((*thread)->status) == FAULTING_SIGNAL
               ? NULL
               : error_new(ERROR_INVALID, "%s ran another program before the starting point",
                           program);
}

static struct error *reach_point(struct startup *startup)
{
    struct supervisor *supervisor = &startup->supervisor;
    const char *program = startup->launch.program;
    TRY(rendezvous_launch(supervisor, &startup->launch, &startup->thread));
    if (!startup->thread)
        return ended_early(startup);
    /* However we end, what we follow ends too. Children inherit the option. */
    TRY(tracee_request(PTRACE_SETOPTIONS, startup->thread->tid, 0,
                       SUPERVISOR_PTRACE_OPTIONS | PTRACE_O_EXITKILL));
    struct auxiliary auxiliary;
    TRY(auxiliary_read(startup->launch.pid, &auxiliary));
    startup->pointer = auxiliary.entry;
    TRY(run_to_pointer(startup));
    if (startup->options.start)
        TRY(find_point(startup, auxiliary.entry));
    if (startup->pointer != auxiliary.entry)
        TRY(run_to_pointer(startup));
    if (startup->thread->process->users > 1)
        return error_new(ERROR_INVALID,
                         "%s has started threads, which a fork would lose. Choose an earlier %s",
                         program, option_of_style[startup->options.style]);
    return NULL;
}

/* A fuzzer's map is laid out once, so what a glob means must be known by now. */
static struct error *check_rules(const struct startup *startup)
{
    ARRAY_FOR(rule, startup->session.selection.rules)
        if (rule->given && !rule->has_matched && !startup->options.follows_all)
            return error_new(ERROR_NOT_FOUND,
                             "-m %s matches no file that is loaded when the fork server starts. "
                             "Give the path of a file, or a later --start",
                             rule->given);
    return NULL;
}

static void set_flags(const int *descriptors, size_t count, int flags)
{
    for (size_t index = 0; index < count; index++)
        if (descriptors[index])
            fcntl(descriptors[index], F_SETFD, flags);
}

static struct error *launch_lending(struct startup *startup, const int *lent, size_t count)
{
    struct launch_options *launch = &startup->options.record.launch;
    TRY(environment_for_target(&startup->environment));
    launch->environment = startup->environment.items;
    set_flags(lent, count, 0);
    set_flags(&startup->options.input.descriptor, 1, 0);
    struct error *error = launch_fork(launch, &startup->launch);
    set_flags(lent, count, FD_CLOEXEC);
    set_flags(&startup->options.input.descriptor, 1, FD_CLOEXEC);
    return error;
}

struct error *startup_reach(struct startup *startup, const struct target_options *options,
                            const int *lent, size_t lent_count)
{
    struct session *session = &startup->session;
    startup->options = *options;
    TRY(launch_lending(startup, lent, lent_count));
    /* The children of a direct server's runs are not followed, so they are found by their group. */
    if (options->fuzzer)
        setpgid(startup->launch.pid, 0);
    /* With probes, each run would pay a trap for every block. */
    session->options = &startup->options.record;
    if (options->record.engine == ENGINE_AUTO && relocator_is_available() &&
        !session_has_shadow_stacks(session))
        startup->options.record.engine = ENGINE_DETOUR;
    TRY(session_open(session, &startup->options.record, USE_FUZZING));
    TRY(supervisor_open(&startup->supervisor, session));
    TRY(session_select(session, startup->launch.program));
    TRY(reach_point(startup));
    TRY(selection_enrol_named(&session->selection, &session->modules));
    TRY(check_rules(startup));
    TRY(arming_prepare_all(&startup->supervisor));
    startup->start = runs_note_start(startup->thread, startup->pointer);
    return runs_take_results(&startup->supervisor, &startup->start);
}

struct error *startup_plant_server(struct startup *startup, struct remote *remote,
                                   struct fork_settings *settings)
{
    const struct target_options *options = &startup->options;
    settings->style = (uint8_t)options->style;
    settings->ends_at_return = options->style != FORK_PLAIN && startup->is_function;
    snprintf(settings->input_path, sizeof(settings->input_path), "%s", options->input_path ?: "");
    TRY(shared_memory_give(&options->input, remote, &settings->input));
    CLEANUP(injected_release) struct injected server = {0};
    uint64_t entry;
    TRY(injected_fork_server(settings, &server));
    TRY(standalone_inject(remote, &server, 0, &entry));
    remote_end(remote);
    TRY(tracee_set_pointer(startup->thread->tid, entry));
    startup->server = startup->launch.pid;
    rendezvous_end(&startup->supervisor, TAKE(startup->thread));
    return NULL;
}

/* The server is our child, so its id stays its own until we have waited for it. */
void startup_release(struct startup *startup)
{
    struct session *session = &startup->session;
    struct supervisor *supervisor = &startup->supervisor;
    pid_t server = session->command_pid ?: startup->server;
    if (server && waiter_owns(server)) {
        if (startup->options.fuzzer)
            kill(-server, SIGKILL);
        kill(server, SIGKILL);
    }
    while (session->command_pid && !error_discard(supervisor_serve(supervisor, NULL, 0, 0)))
        continue;
    if (supervisor->session)
        supervisor_leave(supervisor);
    if (server && waiter_owns(server))
        TEMP_FAILURE_RETRY(waitpid(server, NULL, 0));
    launch_free(&startup->launch);
    supervisor_close(supervisor);
    session_release(session);
    string_array_free(&startup->environment);
    *startup = (struct startup){0};
}
