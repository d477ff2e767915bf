/* The text of a subcommand's --help. */
#pragma once

#include "cli/cli.h"

void help_print(const struct command *command, const struct cli_option *options);
