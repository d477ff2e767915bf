/* How coverage differs between two sets of recordings, of one build or of two. */
#pragma once

#include "diff/line_pairs.h"
#include "source/coverage.h"
#include "store/recut.h"

/* The recordings of one side, which are runs of the same build. */
struct diff_input {
    const struct recording *const *recordings;
    const char *const *names; /* of their files, for messages */
    uint32_t count;
};

/* What the recordings of one side say about a block or a line. */
enum diff_verdict {
    VERDICT_ABSENT, /* this build does not have it */
    VERDICT_EXCLUDED,
    VERDICT_NOT_COVERED,
    VERDICT_UNKNOWN,
    VERDICT_FLAKY, /* covered in some runs and not in others */
    VERDICT_COVERED,
};

struct observation {
    enum diff_verdict verdict;
    uint64_t least, most; /* of the runs' counts; `most` is COUNT_UNKNOWN if there is no bound */
};

/* The most important come first. */
enum change_kind {
    CHANGE_LOST,
    CHANGE_ADDED_NOT_COVERED,
    CHANGE_GAINED,
    CHANGE_ADDED_COVERED,
    CHANGE_REMOVED_COVERED,
    CHANGE_COUNT,
    CHANGE_REMOVED_NOT_COVERED,
    CHANGE_ADDED_UNKNOWN,
    CHANGE_REMOVED_UNKNOWN,
    /* These two are set apart: they do not make the sides differ. */
    CHANGE_FLAKY,
    CHANGE_UNKNOWN, /* covered on one side, and could not be observed on the other */
    CHANGE_KINDS,   /* also stands for no change */
};

enum {
    ADDED_KINDS =
        1U << CHANGE_ADDED_COVERED | 1U << CHANGE_ADDED_NOT_COVERED | 1U << CHANGE_ADDED_UNKNOWN,
    REMOVED_KINDS = 1U << CHANGE_REMOVED_COVERED | 1U << CHANGE_REMOVED_NOT_COVERED |
                    1U << CHANGE_REMOVED_UNKNOWN,
};

struct change {
    enum change_kind kind;
    enum side
        side; /* whose block stands for the change: AFTER, unless only BEFORE has one for it */
    uint32_t blocks[SIDES]; /* NO_ID where the side has none */
    struct observation observations[SIDES];
    bool is_told_by_lines; /* so that a listing of the changed lines can leave it out */
};

struct diff_module {
    /*
     * The module in each recording of a side, or NULL where that run did not have it. All runs of
     * one build, on both sides, have the same blocks.
     */
    ARRAY(const struct module *) runs[SIDES];
    const struct module *modules[SIDES]; /* the first run that has it; NULL without any */
    struct common_cut cuts[SIDES];       /* for a build that its recordings cut differently */
    struct match *match;                 /* NULL unless both sides have the module */
    bool is_same_build;
};

struct changed_function {
    uint32_t module;
    uint32_t functions[SIDES];    /* NO_ID where the side has none */
    ARRAY(struct change) changes; /* by kind, then by address */
    uint64_t counts[CHANGE_KINDS];
};

/* A source line with code, in the runs of one side. */
struct diff_line {
    uint32_t number;
    uint32_t function_line;
    const char *function; /* or NULL */
    uint32_t covered_runs;
    uint16_t statements, missed_statements; /* in one copy */
    enum diff_verdict verdict;
    enum change_kind kind; /* a pair's change is noted on the line of AFTER */
    bool is_unsure, is_shared;
    bool may_be_optimised_out; /* its function ran, but only in copies without code of it */
    bool had_no_code;          /* the other side has the same file, but no code here */
    bool has_vanished; /* of BEFORE: its text is still there, but its tests and code are not */
    bool is_inferred;  /* it ran only in code that starts no statement */
};

/* A source file as one side has it. */
struct file_version {
    const char *path;
    const struct source_text *text; /* or NULL */
    bool is_in_doubt;               /* it was edited after the build, or between the runs */
    ARRAY(struct diff_line) lines;  /* by number */
    uint32_t file;                  /* in the diff */
};

struct diff_side {
    struct name_set paths, names;
    ARRAY(struct file_version) versions; /* for each path */
    bool has_lines;
};

struct diff_file {
    struct file_version *versions[SIDES]; /* NULL where the side has none */
    struct line_pairs pairs;
    bool is_chosen;
    bool is_compared;        /* chosen, and it is known which lines the sides share */
    bool may_have_new_lines; /* it is not compared, and its code has changed */
};

struct line_change {
    enum change_kind kind;
    enum side side; /* BEFORE for a line that was removed or has vanished */
    uint32_t number;
};

/* The changed lines of one function of the source. */
struct changed_passage {
    const struct diff_file *file;
    const char *function;              /* NULL for lines outside any */
    ARRAY(struct line_change) changes; /* by kind, then by number */
    uint64_t counts[CHANGE_KINDS];
};

struct diff {
    struct diff_input inputs[SIDES];
    ARRAY(struct diff_module) modules;
    ARRAY(struct changed_function) functions; /* the most important first */
    string_array notes;                       /* what limits the result, as sentences */
    uint64_t counts[CHANGE_KINDS];
    uint64_t paired_blocks, edited_blocks; /* not excluded; the first includes the second */
    bool has_counts;                       /* no recording is in hit mode */
    bool is_complete;
    bool is_one_build; /* every module is the same on both sides */

    struct source_options sources;
    struct diff_side sides[SIDES];
    ARRAY(struct diff_file) files;
    ARRAY(struct changed_passage) passages; /* the most important first */
    uint64_t line_counts[CHANGE_KINDS];
    uint64_t paired_lines;
    bool misses_new_lines; /* some file may have them, but could not be compared */
};

/*
 * The inputs, and what `sources` points to, outlive the result. Each input has at least one
 * recording. If `sources` wants lines, a recording without any is an error.
 */
MUST_CHECK struct error *diff_recordings(const struct diff_input inputs[SIDES],
                                         const struct source_options *sources,
                                         struct diff **result);
void diff_free(struct diff *diff);
DEFINE_AUTO(diff, diff_free)

/* What the runs of `side` say about one of its blocks. */
struct observation diff_observe(const struct diff_module *module, enum side side, uint32_t block);

/* Each gives NULL or 0 if there is none. `version` may be NULL. */
struct file_version *diff_version_at(const struct diff_side *side, const char *path);
struct diff_line *diff_line_at(const struct file_version *version, uint32_t number);
uint32_t diff_partner_number(const struct diff_file *file, enum side side, uint32_t number);

/* A line that has vanished stands for the new side, which does not cover it. */
static inline enum diff_verdict diff_line_verdict(const struct diff_line *line)
{
    return line->has_vanished ? VERDICT_NOT_COVERED : line->verdict;
}

static inline const char *diff_file_path(const struct diff_file *file)
{
    return (file->versions[AFTER] ?: file->versions[BEFORE])->path;
}

bool diff_has_changes(const struct diff *diff);

/* As when the two sides' filters leave no block in common: no change then proves nothing. */
static inline bool diff_compared_nothing(const struct diff *diff)
{
    return !diff->paired_blocks && !diff->paired_lines && !diff_has_changes(diff);
}

/* Of blocks or of lines. Those that could not be observed count as not covered. */
static inline uint64_t changes_added(const uint64_t counts[CHANGE_KINDS])
{
    return counts[CHANGE_ADDED_COVERED] + counts[CHANGE_ADDED_NOT_COVERED] +
           counts[CHANGE_ADDED_UNKNOWN];
}
