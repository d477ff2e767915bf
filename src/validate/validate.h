/* Whether a rewritten program does what the original does. docs/validate.md gives the method. */
#pragma once

#include "match/match.h"
#include "validate/run.h"

/* The worse ones come later. */
enum validation_verdict {
    VALIDATION_SAME,
    VALIDATION_INCONCLUSIVE,
    VALIDATION_DIFFERS,
    VALIDATION_VERDICTS,
};

enum mapping_means {
    MEANS_NONE, /* it never came to running the rewritten file */
    MEANS_ADDRESSES,
    MEANS_BOLT,
    MEANS_FILE,
    MEANS_MATCHER,
};

/* Zero is the default of every field. Lists end with NULL. BEFORE is the original. */
struct validate_options {
    const char *paths[SIDES]; /* two programs, two libraries or two recordings */
    bool has_level;
    enum mode level;
    const char *map;
    char *const *ignored; /* globs on the functions whose path is not compared */
    const char *repeat;   /* for recordings: another one of the original */

    char *const *arguments; /* for libraries, the whole command */
    char *const *files;     /* that the command writes */
    const char *inputs;     /* a folder: one round of runs for each file */
    const char *setup;
    const struct launch_user *user; /* who runs the commands, if not the caller */
    double seconds;
    enum engine_choice engine;
    const struct observer *observer;
    /* Gets the runner, and NULL before it is freed, so that a signal can remove its folder. */
    void (*guard)(const struct runner *runner);
};

enum step_kind {
    STEP_NONE, /* the thread does not exist, or the level has no order */
    STEP_BLOCK,
    STEP_SIGNAL, /* value: the signal */
    STEP_SIGNAL_RETURN,
    STEP_EXEC,
    STEP_END, /* value: the wait status, or THREAD_STILL_RUNNING */
    STEP_GAP,
};

/* What a thread did next. Ids are those of its own recording. */
struct validation_step {
    enum step_kind kind;
    uint32_t module, block;
    /* Of a rewritten block: the original block in which it starts, or NO_ID. */
    uint32_t origin_module, origin;
    int64_t value;
};

struct common_block {
    uint32_t modules[SIDES], blocks[SIDES]; /* the rewritten block may be NO_ID */
};

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_DATA, /* a branch found other flags */
    CAUSE_CODE, /* a direct transfer leads elsewhere under the same conditions */
};

enum {
    MOST_COMMON_BLOCKS = 8,
    EXCERPT_SIZE = 100,
};

struct divergence {
    bool exists;
    const char *doubt; /* why it may not be a real one, or NULL */
    enum cause cause;
    struct common_block common[MOST_COMMON_BLOCKS]; /* the latest last */
    uint32_t common_count;
    struct validation_step next[SIDES];
    /* With order: the original's thread, and how many of its blocks ran up to the last common. */
    uint32_t thread, process;
    uint64_t position;
    /* Without: how often the original block in next[BEFORE] ran in each, and how many differ. */
    uint64_t counts[SIDES];
    uint32_t differing_blocks;
};

struct output_difference {
    const char *name;
    bool is_missing[SIDES]; /* a named file that the run did not write */
    uint64_t offset, line;
    char excerpts[SIDES][EXCERPT_SIZE]; /* of that line; empty at the end of the output */
};

/* One run, and copies of the named files that it wrote, or -1. */
struct trial {
    struct run run;
    ARRAY(int) files;
};

/* Where the rewritten program crashed or hung. */
struct failure {
    uint32_t signal;                /* 0 if it did neither */
    uint32_t module, block;         /* NO_ID if not known */
    uint32_t origin_module, origin; /* as in a step */
    uint64_t address;               /* 0 if it had left the module, and `block` is its last */
};

/* What the comparison of two runs found. */
struct finding {
    enum validation_verdict verdict;
    const char *reason; /* a sentence without its full stop; NULL for VALIDATION_SAME */
    bool is_repeat;     /* both runs are the original's */
    const struct recording *recordings[SIDES];
    bool timed_out[SIDES];
    bool statuses_differ;
    ARRAY(struct output_difference) outputs;
    struct divergence divergence;
    struct failure failure;
    uint64_t compared_blocks; /* executions in the original */
    uint32_t threads;
};

struct unmapped_block {
    enum side side;
    uint64_t address;
    char *function;
};

/* How much of one module was checked, over all inputs. */
struct checked_module {
    char *path;
    enum mapping_means means;
    uint32_t blocks, ran, unobserved; /* of the original */
    uint32_t ignored;                 /* of those that ran */
    uint32_t edited;                  /* rewritten blocks that ran, and have other instructions */
    ARRAY(struct unmapped_block) unmapped; /* that ran */
    uint8_t *was_counted[SIDES];
};

struct input_verdict {
    char *path;
    enum validation_verdict verdict;
    const char *reason;
};

struct validation {
    enum mode level;
    bool was_repeated;      /* the original was compared with itself */
    struct finding finding; /* the first of the worst */
    const char *input;      /* which gave it, or NULL */
    ARRAY(struct input_verdict) inputs;
    ARRAY(struct checked_module) modules;
    uint64_t compared_blocks;
    struct trial trials[SIDES]; /* hold the finding's recordings */
};

/* Replays the caller's standard input, unless it is given recordings or a folder of inputs. */
MUST_CHECK struct error *validate(const struct validate_options *options,
                                  struct validation **result);
void validation_free(struct validation *validation);
DEFINE_AUTO(validation, validation_free)

static inline bool finding_has_other_results(const struct finding *finding)
{
    return finding->statuses_differ || finding->outputs.count;
}
