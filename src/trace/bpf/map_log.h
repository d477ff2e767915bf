/* The kernel's log of execs and executable mappings, read through perf events. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "trace/mappings.h"

struct map_record {
    uint64_t time;  /* CLOCK_MONOTONIC */
    uint64_t batch; /* the call of map_log_fetch() that brought it */
    pid_t pid, tid;
    bool is_exec;           /* an exec has begun, and there is no mapping */
    struct mapping mapping; /* owns its path */
};

struct map_buffer {
    int descriptor;
    struct perf_event_mmap_page *memory;
};

struct map_log {
    ARRAY(struct map_buffer) buffers; /* one for each CPU */
    ARRAY(struct map_record) pending; /* by time */
    uint32_t taken;                   /* of `pending` */
    uint64_t batch;
    bool has_lost_records;
};

/* Logs `pid` and all that it starts from now on, or with -1 every process. */
MUST_CHECK struct error *map_log_open(struct map_log *log, pid_t pid);
void map_log_close(struct map_log *log);

/* Takes in what the kernel has written so far. */
MUST_CHECK struct error *map_log_fetch(struct map_log *log);

/* The oldest record that was not taken, or NULL. Advance `taken` to take it. */
static inline const struct map_record *map_log_peek(const struct map_log *log)
{
    return log->taken < log->pending.count ? &log->pending.items[log->taken] : NULL;
}
