/* The options of `afl` and `corpus` that say where runs start. */
#pragma once

#include "cli/cli.h"
#include "fuzz/startup.h"

/* Takes `optarg` for --start (S), --persistent (P) or --harness (H). */
static inline struct error *target_take_start(struct target_options *target, int option)
{
    if (target->start)
        return cli_usage_error("give only one place at which runs start");
    target->start = optarg;
    target->style = option == 'S' ? FORK_PLAIN : option == 'P' ? FORK_PERSISTENT : FORK_HARNESS;
    return NULL;
}
