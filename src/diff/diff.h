/* How coverage differs between two sets of recordings, of one build or of two. */
#pragma once

#include "match/match.h"
#include "store/recut.h"

/* The recordings of one side, which are runs of the same build. */
struct diff_input {
    const struct recording *const *recordings;
    const char *const *names; /* of their files, for messages */
    uint32_t count;
};

/* What the recordings of one side say about a block. */
enum verdict {
    VERDICT_ABSENT, /* this build does not have it */
    VERDICT_EXCLUDED,
    VERDICT_NOT_COVERED,
    VERDICT_UNKNOWN,
    VERDICT_FLAKY, /* covered in some runs and not in others */
    VERDICT_COVERED,
};

struct observation {
    enum verdict verdict;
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
    CHANGE_KINDS,
};

struct change {
    enum change_kind kind;
    enum side
        side; /* whose block stands for the change: AFTER, unless only BEFORE has one for it */
    uint32_t blocks[SIDES]; /* NO_ID where the side has none */
    struct observation observations[SIDES];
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
    uint32_t counts[CHANGE_KINDS];
};

struct diff {
    struct diff_input inputs[SIDES];
    ARRAY(struct diff_module) modules;
    ARRAY(struct changed_function) functions; /* the most important first */
    ARRAY(char *) notes;                      /* what limits the result, as sentences */
    uint64_t counts[CHANGE_KINDS];
    uint64_t paired_blocks, edited_blocks; /* not excluded; the first includes the second */
    bool has_counts;                       /* no recording is in hit mode */
    bool is_complete;
};

/* The inputs outlive the result. Each has at least one recording. */
MUST_CHECK struct error *diff_recordings(const struct diff_input inputs[SIDES],
                                         struct diff **result);
void diff_free(struct diff *diff);
DEFINE_AUTO(diff, diff_free)

/* What the runs of `side` say about one of its blocks. */
struct observation diff_observe(const struct diff_module *module, enum side side, uint32_t block);

bool diff_has_changes(const struct diff *diff);

/* As when the two sides' filters leave no block in common: no change then proves nothing. */
static inline bool diff_compared_nothing(const struct diff *diff)
{
    return !diff->paired_blocks && !diff_has_changes(diff);
}

/* Added blocks that were not excluded. Those that could not be observed count as not covered. */
static inline uint64_t diff_new_blocks(const struct diff *diff)
{
    return diff->counts[CHANGE_ADDED_COVERED] + diff->counts[CHANGE_ADDED_NOT_COVERED] +
           diff->counts[CHANGE_ADDED_UNKNOWN];
}
