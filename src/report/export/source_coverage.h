/* Coverage by source line, function and branch, of which lcov and Cobertura are two spellings. */
#pragma once

#include "base/name_set.h"
#include "report/export/export.h"

/* Every item starts with its place. Files are numbered by folder and then by name. */
struct source_place {
    uint32_t file, line;
};

struct line_count {
    struct source_place place;
    uint32_t copy; /* of the function that the code belongs to; copies add up */
    bool is_unknown;
    bool ran_astray; /* it ran in code that the DWARF gives to a function of another file */
    uint64_t count;
};

struct function_count {
    struct source_place place;
    uint32_t name;
    bool is_unknown;
    uint64_t count;
};

struct branch_count {
    struct source_place place;
    uint32_t number; /* among all branches of its line, so that it is the same in every run */
    uint64_t taken, not_taken;
};

/* Each array is by place, and holds only what the recording proves. */
struct source_coverage {
    struct name_set paths, names;
    ARRAY(const char *) files;      /* the paths, in order */
    ARRAY(struct line_count) lines; /* one for each place, those of functions and branches too */
    ARRAY(struct function_count) functions;
    ARRAY(struct branch_count) branches;
    uint32_t copy_count;
};

/* Reads the modules' binaries. Fails if none of them has line information. */
MUST_CHECK struct error *source_coverage_read(const struct export_job *job,
                                              struct source_coverage *coverage);

void source_coverage_free(struct source_coverage *coverage);

/* The order of two paths' folders. */
int compare_folders(const char *left, const char *right);

struct span {
    uint32_t first, end;
};

/* Neighbouring items, such as those of one file. */
struct source_part {
    const char *path;
    struct span lines, functions, branches;
};

/* Moves a part, at first zeroed, to the next file. Returns false after the last. */
bool source_part_next(const struct source_coverage *coverage, struct source_part *part);

/* The same for the lines of a file, each with its branches. */
bool source_part_next_line(const struct source_coverage *coverage, const struct source_part *file,
                           struct source_part *line);

/* Each direction of a branch counts as one. */
struct source_totals {
    uint64_t lines, lines_hit, functions, functions_hit, branches, branches_hit;
};

struct source_totals source_totals_of(const struct source_coverage *coverage,
                                      const struct source_part *part);
