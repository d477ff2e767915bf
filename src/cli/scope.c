/* Collects --engine, -m, --function and --exclude. */
#include "cli/scope.h"

#include "cli/cli.h"

void scope_release(struct scope *scope)
{
    free(scope->modules.items);
    free(scope->functions.items);
    free(scope->excludes.items);
    free(scope->pids.items);
}

struct error *scope_take_option(struct scope *scope, int option)
{
    static const char *const engines[] = {"auto", "bpf", "ptrace", "detour", NULL};
    int choice;
    if (option == 'E') {
        TRY(cli_parse_choice("--engine", optarg, engines, &choice));
        scope->options->engine = (enum engine_choice)choice;
        return NULL;
    }
    __auto_type list = option == 'm'   ? &scope->modules
                       : option == 'F' ? &scope->functions
                                       : &scope->excludes;
    return ARRAY_PUSH(*list, optarg);
}

struct error *scope_finish(struct scope *scope, char **command)
{
    TRY(ARRAY_PUSH(scope->modules, NULL));
    TRY(ARRAY_PUSH(scope->functions, NULL));
    TRY(ARRAY_PUSH(scope->excludes, NULL));
    struct record_options *options = scope->options;
    options->modules = scope->modules.items;
    options->functions = scope->functions.items;
    options->excludes = scope->excludes.items;
    options->launch.command = command;
    options->observer = &cli_observer;
    return NULL;
}

void scope_show_gaps(const struct recording *recording)
{
    ARRAY_FOR(gap, recording->gaps)
        cli_message("the recording is incomplete: %s", gap->description);
}
