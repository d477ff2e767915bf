/* The text of source lines for a diff, read from disk where that is still the text of the build. */
#pragma once

#include "diff/diff.h"

struct shelved_file {
    struct source_file file;
    id_array hashes;
};

/* One that has only its diff is empty. */
struct source_shelf {
    const struct diff *diff;
    struct name_set paths;
    ARRAY(struct shelved_file) files; /* for each path */
};

/* The line with its indentation; "" if it cannot be had. `version` may be NULL. */
MUST_CHECK struct error *source_shelf_line(struct source_shelf *shelf, enum side side,
                                           const struct file_version *version, uint32_t number,
                                           const char **text);

/* The same for a path as a recording has it. */
MUST_CHECK struct error *source_shelf_recorded_line(struct source_shelf *shelf, enum side side,
                                                    const char *path, uint32_t number,
                                                    const char **text);
void source_shelf_free(struct source_shelf *shelf);
