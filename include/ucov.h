/*
 * libucov: basic-block coverage of unmodified ELF programs. docs/library.md is the manual.
 *
 * A function that can fail returns an error, which the caller frees, or NULL. After an error, a
 * handle that it would have given is NULL. The library never prints or exits.
 *
 * A struct that starts with `struct_size` may grow. Zero it, and set that field to its sizeof.
 */
#ifndef UCOV_H
#define UCOV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define UCOV_MUST_CHECK __attribute__((warn_unused_result))

/* The version of the library in use, such as "0.1.0". */
const char *ucov_version(void);

/* Errors */

struct ucov_error;

/* More may be added. */
enum ucov_code {
    UCOV_ERROR_NO_MEMORY = 1,
    UCOV_ERROR_SYSTEM = 2,      /* a system call failed: see ucov_error_errno() */
    UCOV_ERROR_INVALID = 3,     /* a bad argument or option */
    UCOV_ERROR_FORMAT = 4,      /* a damaged or foreign file */
    UCOV_ERROR_LIMIT = 5,       /* input beyond a stated limit */
    UCOV_ERROR_UNSUPPORTED = 6, /* this kernel, privilege level or library version cannot do it */
    UCOV_ERROR_NOT_FOUND = 7,   /* a module or process; a missing file is ENOENT */
    UCOV_ERROR_CANNOT_RUN = 8,  /* the command could not be started: see ucov_error_errno() */
};

enum ucov_code ucov_error_code(const struct ucov_error *error);

/* The errno behind the error, or 0 if there is none. */
int ucov_error_errno(const struct ucov_error *error);

/* For people: the words may change. It lasts as long as the error. File names are not escaped. */
const char *ucov_error_message(const struct ucov_error *error);

/* Does nothing to NULL. */
void ucov_error_free(struct ucov_error *error);

/* Making recordings */

struct ucov_recording;

enum ucov_mode {
    UCOV_MODE_HIT = 0,   /* covered or not: a probe is disarmed once it has fired */
    UCOV_MODE_COUNT = 1, /* how often */
    UCOV_MODE_TRACE = 2, /* in what order: the events go to `output` */
};

enum ucov_engine {
    UCOV_ENGINE_AUTO = 0,
    UCOV_ENGINE_BPF = 1,
    UCOV_ENGINE_PTRACE = 2,
    UCOV_ENGINE_DETOUR = 3, /* not for a tracer */
};

enum ucov_flag {
    UCOV_FLAG_NO_WAIT = 1 << 0, /* return when the command ends, even if its children run on */
    UCOV_FLAG_KEEP_ARGUMENTS = 1 << 2, /* store them too, though they may hold secrets */
    UCOV_FLAG_COMPARISONS = 1 << 3,    /* only for ucov_feedback_start(): log operands too */
};

/*
 * Zero is the default of every field, and NULL stands for all defaults. Lists end with NULL.
 * Nothing here is used after the call that takes it has returned.
 */
struct ucov_options {
    size_t struct_size;
    enum ucov_mode mode;
    enum ucov_engine engine;
    const char *const *modules;   /* files, folders or globs on names; by default the program */
    const char *const *functions; /* globs: probe only these */
    const char *const *excludes;  /* globs: never probe these */
    /* Hears warnings, on the calling thread. */
    void (*notice)(void *context, const char *message);
    void *context;

    /* Not for a tracer. */
    const char *output; /* save the recording here as well */
    double seconds;     /* after this time a command is killed, and a process is left alone */
    size_t buffer_size; /* for events that wait to be read: BPF's one ring, or each thread's */

    /* Only for a command. */
    const char *const *environment; /* instead of the caller's */
    const int *streams;             /* three descriptors: its standard input, output and error */

    uint64_t flags; /* of enum ucov_flag */
};

/* Finds the blocks of a file without running it. In the result nothing is covered. */
UCOV_MUST_CHECK struct ucov_error *ucov_analyse(const char *path, struct ucov_recording **result);

/* Runs `command`, found as by execvp(), and returns when it and its descendants have ended. */
UCOV_MUST_CHECK struct ucov_error *ucov_record_command(const char *const *command,
                                                       const struct ucov_options *options,
                                                       struct ucov_recording **result);

/* Joins another process and its descendants, and returns when they end or `seconds` have passed. */
UCOV_MUST_CHECK struct ucov_error *
ucov_record_process(pid_t pid, const struct ucov_options *options, struct ucov_recording **result);

UCOV_MUST_CHECK struct ucov_error *ucov_load(const char *path, struct ucov_recording **result);

/* Replaces `path` atomically. A trace keeps its order. */
UCOV_MUST_CHECK struct ucov_error *ucov_save(const struct ucov_recording *recording,
                                             const char *path);

/* Does nothing to NULL. */
void ucov_recording_free(struct ucov_recording *recording);

/* Reading recordings. Modules, blocks and gaps are numbered from 0. Strings are the recording's. */

struct ucov_summary {
    size_t struct_size;
    const char *engine; /* "bpf", "ptrace", "pt" and so on; in a merge, several with commas */
    enum ucov_mode mode;
    uint32_t module_count;
    uint32_t gap_count; /* unless it is 0, something was lost: the recording is incomplete */
    int wait_status;    /* of the command, as from waitpid(); -1 if there is none */
};

struct ucov_module {
    size_t struct_size;
    const char *path;
    const uint8_t *build_id;
    uint32_t build_id_size; /* 0 if the file has none */
    uint32_t block_count;
};

enum ucov_state {
    UCOV_STATE_NOT_COVERED = 0,
    UCOV_STATE_COVERED = 1,
    UCOV_STATE_UNKNOWN = 2,  /* could not be observed */
    UCOV_STATE_EXCLUDED = 3, /* by `functions` or `excludes` */
};

struct ucov_block {
    size_t struct_size;
    uint64_t address; /* in the ELF file, as objdump prints it; blocks are in this order */
    uint32_t size;
    enum ucov_state state;
    uint64_t count;       /* 0 unless it is covered, and at most 1 in hit mode */
    bool is_lower_bound;  /* it may have run more often than `count` */
    const char *function; /* a symbol, still mangled, or sub_ADDRESS */
};

/* These return false if there is no such item, or if `struct_size` is too small. */
bool ucov_get_summary(const struct ucov_recording *recording, struct ucov_summary *result);
bool ucov_get_module(const struct ucov_recording *recording, uint32_t module,
                     struct ucov_module *result);
bool ucov_get_block(const struct ucov_recording *recording, uint32_t module, uint32_t block,
                    struct ucov_block *result);

/* Gives the number of the block that holds `address`; where blocks overlap, of the last. */
bool ucov_find_block(const struct ucov_recording *recording, uint32_t module, uint64_t address,
                     uint32_t *block);

/* What was lost and where, or NULL if there is no such gap. */
const char *ucov_get_gap(const struct ucov_recording *recording, uint32_t gap);

/* Tracing the calling process. It needs BPF. Calls on one tracer must not overlap. */

struct ucov_tracer;

/* A block that ran. The numbers are those of the tracer's snapshots. This struct will not grow. */
struct ucov_hit {
    uint32_t module, block;
    uint64_t count;
};

/* Probes modules that are loaded already, in all threads of this process and in no other. */
UCOV_MUST_CHECK struct ucov_error *ucov_tracer_start(const struct ucov_options *options,
                                                     struct ucov_tracer **result);

/*
 * Points `hits` at the blocks that ran since the last call, and returns how many they are. The list
 * lasts until the next call on the tracer. A block that can take no probe is only in snapshots.
 *
 * In count mode this makes no system call. In hit mode it lists only blocks that it has not listed
 * before, with a count of 1, and disarms them: from then on they run at native speed.
 */
size_t ucov_tracer_take(struct ucov_tracer *tracer, const struct ucov_hit **hits);

/*
 * Gives all that ran since the start or the last reset, whether it was taken or not. The recording
 * is the tracer's, and the next snapshot overwrites it.
 */
UCOV_MUST_CHECK struct ucov_error *ucov_tracer_snapshot(struct ucov_tracer *tracer,
                                                        const struct ucov_recording **result);

/* Forgets all that ran, and arms again what was disarmed. */
UCOV_MUST_CHECK struct ucov_error *ucov_tracer_reset(struct ucov_tracer *tracer);

/* Removes the probes and frees the tracer. Does nothing to NULL. */
void ucov_tracer_stop(struct ucov_tracer *tracer);

/* Feedback for a fuzzer in the calling process. It needs no privilege, and lasts as long. */

struct ucov_feedback;

/* Two things that the code compared, and that differed. This struct will not grow. */
struct ucov_comparison {
    uint32_t site;    /* the same for one place in the code */
    uint8_t sizes[2]; /* in bytes; a string's include its end */
    bool is_number;   /* each operand is then a uint64_t. Otherwise they are memory or strings */
    union {
        uint64_t numbers[2];
        uint8_t buffers[2][32];
    } operands;
};

/*
 * Gives detours to modules that are loaded already, and takes SIGTRAP for them. No other thread may
 * be running their code meanwhile. It can be called once in a process.
 */
UCOV_MUST_CHECK struct ucov_error *ucov_feedback_start(const struct ucov_options *options,
                                                       struct ucov_feedback **result);

/* Bytes that count blocks and edges up to 128, as for `ucov afl`. The caller clears them. */
uint8_t *ucov_feedback_counters(const struct ucov_feedback *feedback, size_t *count);

/*
 * Points `comparisons` at the latest few of each site since the last call, and returns how many
 * they are. The list lasts until the next call. It makes no system call once it has its size.
 */
size_t ucov_feedback_take(struct ucov_feedback *feedback,
                          const struct ucov_comparison **comparisons);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
