/* One pass over a trace of any length, with its blocks in bulk and with progress. */
#pragma once

#include "base/observer.h"
#include "store/load.h"

/* Both callbacks get the events in their order. A stack depth may come by either. */
struct trace_visitor {
    struct error *(*take_blocks)(void *context, const struct block_run *run);
    struct error *(*take_other)(void *context, const struct event *event);
    void *context;
    const struct observer *observer;
    const char *step;     /* what the observer calls the work */
    const bool *has_done; /* if not NULL, the walk ends early once it is set */
};

/*
 * Takes the arguments of trace_cursor_open(). A run has at least one block, and may have a depth
 * after its last, which then belongs to the thread's next block.
 */
MUST_CHECK struct error *trace_walk(const char *path, const struct recording *recording,
                                    uint32_t thread, const struct trace_visitor *visitor);
