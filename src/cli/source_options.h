/* The options of `report`, `export` and `diff` that choose source files and say where files are. */
#pragma once

#include "cli/options.h"
#include "source/filter.h"

/* Each is a row for a table of options. */
struct cli_option option_source(struct source_filter *filter);
struct cli_option option_exclude_source(struct source_filter *filter);
struct cli_option option_map_source(source_map *map);
