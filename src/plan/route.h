/*
 * Trace mode: recovers every block that one thread ran from the hits of its sites. A block without
 * a probe is reported only when a later event proves that the thread got that far.
 */
#pragma once

#include "plan/plan.h"

/* Where a thread was last known to be. A zeroed route is nowhere. */
struct route {
    const struct plan *plan;
    uint32_t module;
    uint32_t block;    /* the last one reported */
    uint32_t next;     /* the block that must follow it, or NO_ID */
    uint64_t position; /* in `block`: instructions before this address are done with */
};

/* How a thread came to a block. */
enum arrival {
    ARRIVAL_DIRECT,
    ARRIVAL_UNSEEN,      /* by a return or an indirect transfer, or from code that is not traced */
    ARRIVAL_UNEXPLAINED, /* instead of at the probe that had to come next */
};

struct route_sink {
    struct error *(*block)(void *context, uint32_t module, uint32_t block, enum arrival arrival);
    void *context;
};

MUST_CHECK struct error *route_hit(struct route *route, const struct plan *plan, uint32_t module,
                                   uint32_t site, enum outcome outcome,
                                   const struct route_sink *sink);

/* The thread stopped at `address`, as for tally_leave(). The route is nowhere afterwards. */
MUST_CHECK struct error *route_leave(struct route *route, const struct plan *plan, uint32_t module,
                                     uint64_t address, bool has_fired,
                                     const struct route_sink *sink);

/* The thread is in a system call or outside the modules, so it ran all that was certain to come. */
MUST_CHECK struct error *route_finish(struct route *route, const struct route_sink *sink);

/* The thread goes on at `address`, as for tally_join(). */
void route_join(struct route *route, const struct plan *plan, uint32_t module, uint64_t address,
                bool is_entry);
