/* What a perf.data file says about a branch trace. The trace's own bytes stay in the file. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

enum trace_kind {
    TRACE_NONE,
    TRACE_PT,
    TRACE_BTS,
};

enum {
    PERF_BUILD_ID_SIZE = 20,
    PT_SYNC_SIZE = 16,
};

/* The PSB packet, at which PT can be decoded without knowing what came before. */
#define PT_SYNC "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"

/* perf keeps at most 20 bytes, and older versions pad a shorter id with zeros. */
struct perf_build_id {
    bool is_known;
    uint8_t bytes[PERF_BUILD_ID_SIZE];
};

struct perf_named_id {
    uint32_t path; /* text */
    bool is_kernel;
    struct perf_build_id id;
};

/* Executable memory. */
struct perf_mapping {
    uint64_t start, end, offset;
    uint32_t path; /* text */
    bool is_writable;
    struct perf_build_id id;
};

/* The kernel rewrote its own code. */
struct perf_poke {
    uint64_t address, time;
    uint32_t bytes; /* in `texts`: the old ones, then the new */
    uint16_t old_size, new_size;
};

enum side_kind {
    SIDE_MAP,     /* detail: the mapping; a pid of NO_ID is the kernel */
    SIDE_FORK,    /* detail: the parent's tid; parent_pid */
    SIDE_PRESENT, /* the thread exists */
    SIDE_EXEC,
    SIDE_EXIT,
    SIDE_SWITCH_IN,  /* cpu */
    SIDE_SWITCH_OUT, /* cpu; to a thread that is not named */
};

/* Something that happened beside the trace. */
struct side_event {
    uint64_t time; /* in perf's nanoseconds, or 0 */
    uint32_t order;
    uint32_t pid, tid, cpu;
    uint32_t detail, parent_pid;
    uint8_t kind; /* enum side_kind */
};

/* Bytes of trace that lie together in the file. */
struct perf_piece {
    uint64_t file_offset, size;
    uint64_t position;  /* in the stream, as the kernel counts it */
    uint64_t reference; /* the time-stamp counter when perf read it */
    bool follows_loss;
};

/* The trace of one CPU, or with a `cpu` of NO_ID that of one thread. */
struct perf_stream {
    uint32_t index, cpu, tid;
    ARRAY(struct perf_piece) pieces;
};

/* The kernel dropped trace after `position`. */
struct truncation {
    uint32_t cpu, tid;
    uint64_t position;
};

struct pt_settings {
    bool has_time, compresses_returns;
    bool can_pause; /* other events switch the tracer off and on */
    uint8_t mtc_frequency;
    uint32_t crystal_numerator, crystal_denominator;
    uint64_t time_shift, time_multiplier, time_zero;
};

struct processor {
    bool is_intel;
    unsigned family, model, stepping;
};

struct perf_data {
    char *name;       /* for messages */
    int descriptor;   /* seekable */
    char *kcore_path; /* of `perf record --kcore`, or NULL */
    enum trace_kind kind;
    bool is_snapshot, has_switches, excludes_kernel;
    struct pt_settings pt;
    struct processor processor;
    struct buffer texts;     /* a text is an offset into it; text 0 is empty */
    uint32_t release;        /* text: the kernel's version */
    uint32_t address_filter; /* text */
    id_array command;        /* texts: perf's own command line */
    ARRAY(struct perf_named_id) build_ids;
    ARRAY(struct perf_mapping) mappings;
    ARRAY(struct perf_poke) pokes;   /* by address, then time */
    ARRAY(struct side_event) events; /* by time */
    ARRAY(struct perf_stream) streams;
    ARRAY(struct truncation) truncations;
    uint64_t lost_records, lost_samples;
    bool is_cut_short; /* the file ends early, or perf never finished it */
};

/*
 * `path` is a file, the folder of `perf record --kcore`, or - for standard input. Fails
 * unless it holds a branch trace.
 */
MUST_CHECK struct error *perf_data_open(const char *path, struct perf_data **result);

void perf_data_free(struct perf_data *data);
DEFINE_AUTO(perf_data, perf_data_free)

static inline const char *perf_text(const struct perf_data *data, uint32_t text)
{
    return (const char *)data->texts.bytes + text;
}

/* Why a piece follows a loss, as the start of a sentence. */
static inline const char *perf_loss_cause(const struct perf_data *data)
{
    return data->is_snapshot ? "trace is missing between two snapshots"
                             : "the trace buffer was truncated";
}

/* Appends exactly `size` bytes of the file. */
MUST_CHECK struct error *perf_data_read(const struct perf_data *data, uint64_t offset,
                                        uint64_t size, struct buffer *bytes);
