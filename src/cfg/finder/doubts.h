/* What speaks against each block being code, or against control going on from it. */
#pragma once

#include "cfg/finder/finder.h"

enum doubt {
    /* Not in a region that reads straight through as instructions and holds no data. */
    DOUBT_LOOSE = 1 << 0,
    DOUBT_NAMED = 1 << 1, /* something holds its address, as it would that of data */
    DOUBT_READ = 1 << 2,  /* an instruction reads from its start */
    /* The rest are of loose blocks only. */
    DOUBT_NEAR_DATA = 1 << 3, /* data lies among the code around it */
    DOUBT_FLAWED = 1 << 4,    /* it, or what it leads to before the next call, is unlike code */
    /* These two are for callees, loose or not. */
    DOUBT_MAY_STOP = 1 << 5,   /* some path from here may never come to a return */
    DOUBT_SKIPS_DATA = 1 << 6, /* see frames_may_skip_data() */
};

/*
 * Fills `doubts`, which has a zero for each block. `predecessors` are by all edges, and the graph
 * has its unexplained ranges.
 */
MUST_CHECK struct error *doubts_find(const struct finder *finder, const struct graph *graph,
                                     const struct groups *predecessors, uint8_t *doubts);
