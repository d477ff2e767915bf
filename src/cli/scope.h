/* The options that choose what is probed, and how, for every subcommand that runs a target. */
#pragma once

#include "cli/options.h"
#include "record/record.h"

struct scope {
    struct record_options *options;
    word_array modules, functions, excludes;
};

/* Rows for a table of options. */
/* clang-format off */
#define SCOPE_OPTIONS(scope)                                                                       \
    option_engine(&(scope)->options->engine),                                                      \
    {"module", "MODULE", "trace this file, those in this folder, or those whose names match this " \
     "glob, instead of the command's own executable (repeatable)",                                 \
     .letter = 'm', .list = &(scope)->modules},                                                    \
    {"function", "GLOB", "probe only matching functions (repeatable)",                             \
     .list = &(scope)->functions},                                                                 \
    {"exclude", "GLOB", "do not probe matching functions (repeatable)", .list = &(scope)->excludes}
/* clang-format on */

struct cli_option option_engine(enum engine_choice *engine);

void scope_release(struct scope *scope);

/* Puts the lists, the command and the observer into the options. */
MUST_CHECK struct error *scope_finish(struct scope *scope, char **command);
