/* Collects --engine, -m, --function and --exclude. */
#include "cli/scope.h"

#include "cli/cli.h"

struct cli_option option_engine(enum engine_choice *engine)
{
    static const char *const names[] = {[ENGINE_AUTO] = "auto",
                                        [ENGINE_BPF] = "bpf",
                                        [ENGINE_PTRACE] = "ptrace",
                                        [ENGINE_DETOUR] = "detour",
                                        NULL};
    return (struct cli_option){"engine", "ENGINE", "auto (default), bpf, detour or ptrace",
                               .choice = {engine, names}};
}

void scope_release(struct scope *scope)
{
    free(scope->modules.items);
    free(scope->functions.items);
    free(scope->excludes.items);
}

struct error *scope_finish(struct scope *scope, char **command)
{
    struct record_options *options = scope->options;
    TRY(cli_end_list(&scope->modules, &options->modules));
    TRY(cli_end_list(&scope->functions, &options->functions));
    TRY(cli_end_list(&scope->excludes, &options->excludes));
    options->launch.command = command;
    options->observer = &cli_observer;
    return NULL;
}
