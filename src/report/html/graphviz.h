/* Laying out many graphs with few runs of Graphviz. It is given numbers only, never users' text. */
#pragma once

#include "base/array.h"
#include "base/observer.h"

struct layout_job {
    const char *statements; /* in the dot language, about nodes named 0, 1, 2... */
    uint64_t cost;          /* estimated processor time, in microseconds */
    /*
     * The result, for the caller to free; NULL if Graphviz failed. It is JSON, in points from the
     * bottom left: [[width, height], [node, x, y]..., [tail, head, x, y, x, y...]...].
     */
    char *geometry;
};

/* Fails with ERROR_NOT_FOUND if `dot` cannot be run. */
MUST_CHECK struct error *graphviz_lay_out(struct layout_job *jobs, uint32_t count,
                                          const struct observer *observer);
