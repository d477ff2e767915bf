/* The options of `afl` and `corpus` that say where runs start. Each takes a struct target_options.
 */
#pragma once

#include "cli/cli.h"
#include "fuzz/startup.h"

static inline struct error *set_start(struct target_options *target, const char *where,
                                      enum fork_style style)
{
    if (target->start)
        return cli_usage_error("give only one place at which runs start");
    target->start = where;
    target->style = style;
    return NULL;
}

static inline struct error *take_start(void *target, const char *where)
{
    return set_start(target, where, FORK_PLAIN);
}

static inline struct error *take_persistent(void *target, const char *where)
{
    return set_start(target, where, FORK_PERSISTENT);
}

static inline struct error *take_harness(void *target, const char *where)
{
    return set_start(target, where, FORK_HARNESS);
}
