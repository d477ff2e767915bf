/* What code lies at a run-time address, in one address space at one time. */
#pragma once

#include "hwtrace/files.h"
#include "hwtrace/path.h"
#include "hwtrace/tasks.h"

/* What the streams of one perf.data share while they are decoded. */
struct decoding {
    const struct perf_data *data;
    struct tasks tasks;
    struct files files;
    struct path path;
    uint32_t tasks_numbered, process_count;
    struct decode_progress progress;
    bool has_seen_kernel; /* some of its code was decoded */
};

/* Why the code at an address is not known. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNMAPPED,
    OBSTACLE_FILE,      /* missing, of another build, or none at all */
    OBSTACLE_MODIFIED,  /* the program could write to it */
    OBSTACLE_AMBIGUOUS, /* mapped twice, in a trace without time */
};

/* Addresses that map alike during `period`. A zeroed range holds none. */
struct memory_range {
    uint64_t start, end;
    uint64_t bias; /* run-time address less the file's */
    struct period period;
    uint32_t space;
    uint32_t mapping; /* unless unmapped */
    uint32_t image;   /* without an obstacle */
    uint8_t obstacle; /* enum obstacle */
};

static inline bool memory_range_holds(const struct memory_range *range, uint64_t address,
                                      uint64_t time)
{
    return address - range->start < range->end - range->start && period_holds(range->period, time);
}

MUST_CHECK struct error *memory_find(struct decoding *decoding, uint32_t space, uint64_t address,
                                     uint64_t time, struct memory_range *range);

/*
 * The same without changing anything, so that several threads may ask at once. A file that no
 * stream has run yet is an obstacle, and so are the kernel's addresses in a user's space and the
 * reverse.
 */
void memory_peek(const struct decoding *decoding, uint32_t space, uint64_t address, uint64_t time,
                 struct memory_range *range);

/* Whether the code behind an obstacle would have been recorded. */
bool memory_is_wanted(const struct decoding *decoding, const struct memory_range *range);

/* Adds the gap that an obstacle causes. */
MUST_CHECK struct error *memory_report(struct decoding *decoding, const struct memory_range *range);
