/*
 * Coverage by source line, function and branch, merged over modules, inlined copies and template
 * instances. The terminal, HTML, lcov, Cobertura and diff all read this, so that they agree.
 */
#pragma once

#include "base/name_set.h"
#include "base/observer.h"
#include "binary/locate.h"
#include "source/filter.h"
#include "store/recording.h"

/* What is known of how often something ran. With a count of 0, `is_unsure` means unknown. */
struct runs {
    uint64_t count; /* 0 or 1 in hit mode */
    bool is_unsure; /* some of its code could not be observed, so it may have run more often */
};

static inline bool runs_are_unknown(struct runs runs)
{
    return !runs.count && runs.is_unsure;
}

struct coverage_line {
    uint32_t number;
    uint32_t function_line; /* where the function that holds it starts, or 0 */
    const char *function;   /* its symbol, or NULL */
    struct runs runs;       /* of its busiest code, summed over the copies of its function */
    uint32_t first_branch, branch_count;
    uint32_t module, block; /* some of its code, which ran if any did; NO_ID if it was dropped */
    /* Of a copy in which it ran, or else of any: its statements, and those that did not run. */
    uint16_t statements, missed_statements;
    bool is_shared;        /* several modules have code of it */
    bool is_opening;       /* its function's code starts with it, as with an opening brace */
    bool has_running_copy; /* a copy of its function that has code of it was entered */
    bool is_inferred;      /* it ran only in modules where none of its code starts a statement */
};

/* One symbol. Neighbours of one line and family are instances of one function of the source. */
struct coverage_function {
    uint32_t line, family;
    const char *name; /* no other in the file has it */
    struct runs runs;
};

/* The two ways of a conditional jump. */
struct coverage_branch {
    uint32_t line;
    uint32_t number;     /* among those of its line, so that it is the same in every run */
    struct runs ways[2]; /* falls through, and is taken, in the first copy */
};

/* `all` includes the unknown ones. */
struct share {
    uint64_t covered, unknown, all;
};

static inline uint64_t share_known(struct share share)
{
    return share.all - share.unknown;
}

/* A branch counts as two ways, and only if both are known. */
struct source_totals {
    struct share lines, functions, ways;
    uint64_t unknown_branches;
};

enum text_state {
    TEXT_MISSING,
    TEXT_CHANGED,   /* the file at the path is not the one that was built */
    TEXT_UNCHECKED, /* there is a file, but the recording has nothing to compare it with */
    TEXT_SAME,
};

struct coverage_file {
    const char *path;               /* after --map-source */
    const struct source_text *text; /* as it was built, or NULL if that is not known */
    enum text_state state;
    /* Each is by line. A function's and a branch's line is among the lines. */
    ARRAY(struct coverage_line) lines;
    ARRAY(struct coverage_function) functions;
    ARRAY(struct coverage_branch) branches;
    struct source_totals totals;
};

struct source_coverage {
    ARRAY(struct coverage_file) files; /* by folder, then by name; each has lines */
    struct source_totals totals;
    uint64_t marked_lines; /* taken out by LCOV_EXCL comments */
    string_array notes;    /* what limits the result, as sentences without a full stop */
    bool has_lines;        /* some module has line information, whatever the filters left of it */

    struct name_set paths, names;
    ARRAY(bool *) chosen_blocks; /* with a filter, for each module that has lines */
};

struct source_options {
    const source_map *map;         /* may be NULL */
    const binary_places *binaries; /* may be NULL */
    struct source_filter *filter;  /* may be NULL; notes which of its patterns matched */
    const id_array *modules;       /* NULL for all */
    const char *const *functions;  /* globs: only the code of these functions counts */
    uint32_t function_count;
    bool wants_lines;     /* looks for debug files even of a module that was recorded without */
    bool ignores_markers; /* LCOV_EXCL comments */
    const struct observer *observer; /* for progress */
};

/* `recording` outlives the result. A recording without any line information gives no files. */
MUST_CHECK struct error *source_coverage_new(const struct recording *recording,
                                             const struct source_options *options,
                                             struct source_coverage **result);
void source_coverage_free(struct source_coverage *coverage);
DEFINE_AUTO(source_coverage, source_coverage_free)

/* Fails, and says why, if there are no lines or if a pattern of the filter matched no file. */
MUST_CHECK struct error *source_coverage_require(const struct source_coverage *coverage,
                                                 const struct source_filter *filter,
                                                 const char *recording_name);

/* For a coverage that was made with a filter: excludes each block that holds no chosen line. */
void source_coverage_narrow(const struct source_coverage *coverage, struct recording *recording);

/* NULL if the line has no code. */
const struct coverage_line *coverage_line_at(const struct coverage_file *file, uint32_t number);

/* Whether any function that starts on that line was entered. */
bool coverage_function_has_run(const struct coverage_file *file, uint32_t line);

/* Whether both of its ways are known, so that it counts. */
static inline bool coverage_branch_is_known(const struct coverage_branch *branch)
{
    return !runs_are_unknown(branch->ways[0]) && !runs_are_unknown(branch->ways[1]);
}

struct share coverage_line_ways(const struct coverage_file *file, const struct coverage_line *line);

void source_totals_add(struct source_totals *sum, const struct source_totals *part);

/* Whether LCOV_EXCL comments take a line out, by its number. The caller frees the result. */
MUST_CHECK struct error *source_lines_find_excluded(const id_array *lines, uint8_t **is_excluded);

/* The order of two paths' folders. */
int compare_folders(const char *left, const char *right);
