/* Which source files count: the values of --source and --exclude-source. */
#pragma once

#include "binary/source.h"

struct source_pattern {
    const char *text; /* as the user gave it */
    /* What it starts with, as absolute paths: as written, and with symbolic links resolved. */
    char *roots[2];
    const char *glob; /* the rest, from the first part that has a wildcard; or "" */
    bool excludes, has_matched;
};

/* An empty one chooses every file. */
struct source_filter {
    ARRAY(struct source_pattern) patterns;
    char *example; /* the first file that it was asked about, for messages */
};

/* `text` is a file, a folder or a glob, and outlives the filter. */
MUST_CHECK struct error *source_filter_add(struct source_filter *filter, const char *text,
                                           bool excludes);

static inline bool source_filter_applies(const struct source_filter *filter)
{
    return filter && filter->patterns.count;
}

/* Also notes which patterns match the file. `filter` may be NULL. */
bool source_filter_chooses(struct source_filter *filter, const char *path);

/* Fails if a pattern has matched no file so far. */
MUST_CHECK struct error *source_filter_check(const struct source_filter *filter);

void source_filter_free(struct source_filter *filter);
