/* The recording in memory: what every source produces and every consumer reads. */
#pragma once

#include "binary/identity.h"
#include "binary/source_text.h"
#include "cfg/graph.h"

/* The values of the enums here are part of the file format. Modes go from weakest to strongest. */
enum mode {
    MODE_HIT,
    MODE_COUNT,
    MODE_TRACE,
};

enum block_state {
    STATE_NOT_COVERED,
    STATE_COVERED,
    STATE_UNKNOWN,  /* could not be observed */
    STATE_EXCLUDED, /* by a filter */
    STATE_AT_LEAST, /* covered, and the count is a lower bound */
};

static inline bool state_is_covered(enum block_state state)
{
    return state == STATE_COVERED || state == STATE_AT_LEAST;
}

/* Whether the recording can tell if the block ran. */
static inline bool state_is_observed(enum block_state state)
{
    return state != STATE_UNKNOWN && state != STATE_EXCLUDED;
}

#define COUNT_UNKNOWN UINT64_MAX

enum {
    RECORDING_MAX_WORDS = 1 << 20, /* of the command */
    SIGNAL_LIMIT = 128,            /* signal numbers are below it */
};

/* How often an indirect call or jump was seen to lead to a block of its own module. */
struct pair {
    uint64_t from, to; /* the addresses of the instruction and of the block */
    uint64_t count;
};

typedef ARRAY(struct pair) pair_array;

static inline struct pair pair_of(const struct block *from, const struct block *to, uint64_t count)
{
    return (struct pair){from->address + from->size - from->last_size, to->address, count};
}

struct module {
    char *path;
    struct identity identity;
    struct graph *graph;
    uint8_t *states;  /* enum block_state, for each block */
    uint64_t *counts; /* for each block: 0 unless covered, and at most 1 in hit mode */
    /*
     * NULL in hit mode. For each END_BRANCH block, how often the branch went each way, or
     * COUNT_UNKNOWN. They add up to less than the count if a thread never reached the branch.
     */
    uint64_t *taken, *not_taken;
    /* By `from` and `to`. What they leave of a block's count went to targets that are not known. */
    pair_array pairs;
};

/* Something that was lost. A recording that has any is incomplete. */
struct gap {
    char *description; /* what and where, as a sentence without its full stop */
};

/* A process that a signal killed. */
struct crash {
    uint32_t process; /* by order of creation */
    uint32_t signal;
    uint32_t module;  /* NO_ID if the thread was outside every traced module */
    uint64_t address; /* of the instruction, if there is a module */
};

struct recording {
    enum mode mode;
    char *engine;         /* bpf, ptrace, pt, bts or step; a merge joins them with commas */
    char *label;          /* the user's name for the run, or NULL */
    string_array command; /* empty if not known */
    bool has_wait_status;
    int wait_status; /* of the command */
    ARRAY(struct module) modules;
    ARRAY(struct gap) gaps;
    ARRAY(struct crash) crashes;
    source_texts texts;        /* of the source files, as they were when their modules were added */
    struct trace_index *trace; /* where the events are, if it is a trace that was loaded */
};

MUST_CHECK struct error *recording_new(enum mode mode, const char *engine,
                                       struct recording **result);
void recording_free(struct recording *recording);
DEFINE_AUTO(recording, recording_free)

/*
 * Appends a module with nothing covered, and notes the text of the source files that it names.
 * Takes the graph, even on failure.
 */
MUST_CHECK struct error *recording_add_module(struct recording *recording, const char *path,
                                              const struct identity *identity, struct graph *graph);

/* The same for a module that was recorded earlier: no source file is read. */
MUST_CHECK struct error *recording_restore_module(struct recording *recording, const char *path,
                                                  const struct identity *identity,
                                                  struct graph *graph);

/* NULL or "" removes the label. A trace's label must be set before its first event is written. */
MUST_CHECK struct error *recording_set_label(struct recording *recording, const char *label);

/* `arguments` ends with NULL. */
MUST_CHECK struct error *recording_set_command(struct recording *recording, char *const *arguments);

/* Appends one word to the command. */
MUST_CHECK struct error *recording_add_word(struct recording *recording, const char *word);

/* Does nothing if the same description is there already. */
MUST_CHECK struct error *recording_add_gap(struct recording *recording, const char *format, ...)
    PRINTF_LIKE(2);

void recording_clear_gaps(struct recording *recording);

static inline bool recording_is_complete(const struct recording *recording)
{
    return recording->gaps.count == 0;
}

/* The module with that identity, or NULL. */
struct module *recording_find_module(const struct recording *recording,
                                     const struct identity *identity);

/* Of the blocks of all modules. */
uint64_t recording_count_covered(const struct recording *recording);

extern const char *const mode_names[]; /* ends with NULL */

const char *mode_name(enum mode mode);

/* Gives a module that has only its graph the arrays that `mode` needs, with nothing covered. */
MUST_CHECK struct error *module_allocate_results(struct module *module, enum mode mode);

/*
 * Whether a value of -m names the module: by its path, a glob on its path or file name, or a
 * library's name without its version. Whatever chose a module for recording chooses it here.
 */
bool module_matches(const struct module *module, const char *glob);

/*
 * Appends the id of each module that one of the globs names; without globs, of all. Sets
 * `unmatched` to the first glob that names none, or to NULL.
 */
MUST_CHECK struct error *recording_choose_modules(const struct recording *recording,
                                                  const word_array *globs, id_array *modules,
                                                  const char **unmatched);

/* As module_matches(), for the file name in `path` alone. */
bool module_name_matches(const char *path, const char *glob);

/* Frees what the module holds. */
void module_free(struct module *module);
