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
    struct progress progress;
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

/* Addresses that map alike during `period`. A zeroed view holds none. */
struct view {
    uint64_t start, end;
    uint64_t bias; /* run-time address less the file's */
    struct period period;
    uint32_t space;
    uint32_t mapping; /* unless unmapped */
    uint32_t image;   /* without an obstacle */
    uint8_t obstacle; /* enum obstacle */
};

static inline bool view_holds(const struct view *view, uint64_t address, uint64_t time)
{
    return address - view->start < view->end - view->start && period_holds(view->period, time);
}

MUST_CHECK struct error *memory_view(struct decoding *decoding, uint32_t space, uint64_t address,
                                     uint64_t time, struct view *view);

/* Whether the code behind an obstacle would have been recorded. */
bool memory_is_wanted(const struct decoding *decoding, const struct view *view);

/* Adds the gap that an obstacle causes. */
MUST_CHECK struct error *memory_report(struct decoding *decoding, const struct view *view);
