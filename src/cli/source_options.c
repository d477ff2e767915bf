/* The rows of --source, --exclude-source and --map-source. */
#include "cli/source_options.h"

static struct error *add_source(void *filter, const char *pattern)
{
    return source_filter_add(filter, pattern, false);
}

static struct error *add_excluded_source(void *filter, const char *pattern)
{
    return source_filter_add(filter, pattern, true);
}

static struct error *add_rule(void *map, const char *rule)
{
    return source_map_add(map, rule);
}

struct cli_option option_source(struct source_filter *filter)
{
    return (struct cli_option){
        "source", "PATH", "only source files in this folder, or that fit this glob (repeatable)",
        .call = {add_source, filter}};
}

struct cli_option option_exclude_source(struct source_filter *filter)
{
    return (struct cli_option){"exclude-source", "PATH", "not these source files (repeatable)",
                               .call = {add_excluded_source, filter}};
}

struct cli_option option_map_source(source_map *map)
{
    return (struct cli_option){"map-source", "OLD=NEW",
                               "take the sources of folder OLD to be in NEW (repeatable)",
                               .call = {add_rule, map}};
}
