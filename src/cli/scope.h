/* The options that choose what is probed, and how, for every subcommand that runs a target. */
#pragma once

#include "record/record.h"

/* clang-format off */
#define SCOPE_OPTIONS \
    {"engine", required_argument, NULL, 'E'}, \
    {"module", required_argument, NULL, 'm'}, \
    {"function", required_argument, NULL, 'F'}, \
    {"exclude", required_argument, NULL, 'X'}
/* clang-format on */

#define SCOPE_HELP                                                                                 \
    "      --engine ENGINE  auto (default), bpf, detour or ptrace\n"                               \
    "  -m, --module MODULE  trace this file, those in this folder, or those whose names match "    \
    "this\n"                                                                                       \
    "                       glob, instead of the command's own executable; may be repeated\n"      \
    "      --function GLOB  probe only matching functions; may be repeated\n"                      \
    "      --exclude GLOB   do not probe matching functions; may be repeated\n"

struct scope {
    struct record_options *options;
    ARRAY(char *) modules, functions, excludes;
    ARRAY(pid_t) pids;
};

void scope_release(struct scope *scope);

/* Takes `optarg` for one of SCOPE_OPTIONS. */
MUST_CHECK struct error *scope_take_option(struct scope *scope, int option);

/* Puts the lists, the command and the observer into the options. */
MUST_CHECK struct error *scope_finish(struct scope *scope, char **command);

/* Tells of the gaps of a recording that was just made. */
void scope_show_gaps(const struct recording *recording);
