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
    MEANS_E9PATCH,
};

/* Zero is the default of every field. Lists end with NULL. BEFORE is the original. */
struct validate_options {
    const char *paths[SIDES]; /* two programs, two libraries or two recordings */
    bool has_level;
    enum mode level;
    const char *map;
    char *const *ignored_lines; /* extended regular expressions for output that is not compared */
    char *const *ignored;       /* globs on the functions whose path is not compared */
    const char *repeat;         /* for recordings: another one of the original */

    char *const *arguments; /* for libraries, the whole command */
    char *const *files;     /* that the command writes */
    const char *inputs;     /* a folder: one round of runs for each file */
    const char *setup;
    const struct launch_user *user; /* who runs the commands, if not the caller */
    bool is_live; /* every run gets the real clock, random bytes and process ids */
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
    STEP_TRAMPOLINE, /* value: the address at which patched code could not be followed */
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
    bool is_at_edit; /* the last common block has other instructions */
    struct common_block common[MOST_COMMON_BLOCKS]; /* the latest last */
    uint32_t common_count;
    struct validation_step next[SIDES];
    /* With order: the original's thread, and how many of its blocks ran up to the last common. */
    uint32_t thread, process;
    uint64_t position;
    /* Without, or where only the totals differ: how often the original block in next[BEFORE] ran in
     * each, and how many differ. */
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

enum noise_cause {
    NOISE_CHANCE,   /* the original differs from itself there */
    NOISE_UNWINDER, /* it reads the unwind tables, which every rewrite changes */
};

struct noisy_function {
    uint32_t module, function; /* of the original */
    enum noise_cause cause;
};

/* The ways in which two runs can differ, as bits. */
enum symptom {
    SYMPTOM_HANG,
    SYMPTOM_CRASH,
    SYMPTOM_STATUS,
    SYMPTOM_PATH,
    SYMPTOM_OUTPUTS, /* and on, one for each stream and named file; the last ones share a bit */
    SYMPTOMS = 64,
};

#define SYMPTOM_BIT(symptom) (1ULL << (symptom))

/* Whether a difference that was found with detours was seen without them. */
enum confirmation {
    CONFIRMATION_NEEDLESS,
    CONFIRMATION_DONE,
    CONFIRMATION_LACKING, /* probes would take too long, or lost part of the run */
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
    uint64_t symptoms;
    ARRAY(struct noisy_function) left_out;     /* where the runs parted and met again */
    uint64_t compared_blocks, left_out_blocks; /* executions in the original */
    uint32_t threads;
    bool has_guessed;        /* unexplained code ran in the place of original blocks */
    bool has_unchecked_edit; /* a block with other instructions ran in what was left out */

    /* How the verdict was reached. */
    bool was_read;                  /* the rewritten run has no path: see trampolines.c */
    uint32_t blocks_with_additions; /* then: those of the original that ran */
    bool is_of_copies;              /* see layout_copy.h */
    bool is_of_totals;              /* counts were compared, as noise hid the order */
    uint32_t repeat_runs; /* further runs, in which only the rewritten program showed it */
    enum confirmation confirmation;

    /* What no replay covered, and may explain that runs of one file vary. */
    bool may_vary_by_ids, may_vary_by_random_device;
};

struct listed_block {
    enum side side;
    uint64_t address;
    char *function;
};

typedef ARRAY(struct listed_block) listed_block_array;

struct left_out_function {
    char *name;
    uint64_t address;
    enum noise_cause cause;
};

/* How much of one module was checked, over all inputs. */
struct checked_module {
    char *path;
    enum mapping_means means;
    uint32_t blocks, ran, unobserved; /* of the original */
    uint32_t ignored;                 /* of those that ran */
    listed_block_array edited;        /* rewritten blocks that ran, and have other instructions */
    listed_block_array unmapped;      /* that ran */
    ARRAY(struct left_out_function) left_out;
    uint32_t added_blocks; /* rewritten blocks that ran, and have code that the original lacks */
    uint64_t added_instructions; /* executions of that code; 0 at the level of sets */
    uint8_t *was_counted[SIDES];
};

struct input_verdict {
    char *path;
    enum validation_verdict verdict;
    const char *reason;
    bool is_done;
};

struct validation {
    enum mode level;
    bool was_repeated;      /* the original was compared with itself */
    struct finding finding; /* the first of the worst */
    const char *input;      /* which gave it, or NULL */
    ARRAY(struct input_verdict) inputs;
    ARRAY(struct checked_module) modules;
    uint64_t compared_blocks, left_out_blocks;
    uint32_t failed_inputs;     /* with the verdict `same`, on which both runs failed */
    struct trial trials[SIDES]; /* hold the finding's recordings */
};

/* Replays the caller's standard input, unless it is given recordings or a folder of inputs. */
MUST_CHECK struct error *validate(const struct validate_options *options,
                                  struct validation **result);
void validation_free(struct validation *validation);
DEFINE_AUTO(validation, validation_free)

/* Of the original's executions of blocks, from 0 to 1. */
static inline double validation_share_left_out(const struct validation *validation)
{
    uint64_t total = validation->compared_blocks + validation->left_out_blocks;
    return total ? (double)validation->left_out_blocks / (double)total : 0;
}

static inline bool finding_has_failed_alike(const struct finding *finding)
{
    const struct recording *original = finding->recordings[BEFORE];
    return finding->verdict == VALIDATION_SAME && original->has_wait_status &&
           original->wait_status;
}

static inline bool finding_has_other_results(const struct finding *finding)
{
    return finding->symptoms & ~SYMPTOM_BIT(SYMPTOM_PATH);
}
