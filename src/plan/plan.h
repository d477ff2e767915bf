/* Which instructions of one module to probe. plan/tally.h turns their hits into results. */
#pragma once

#include "base/map.h"
#include "store/recording.h"

/* A site counts its hits by outcome. Only a site with a condition has the second. */
enum outcome {
    OUTCOME_PLAIN, /* also a branch that is not taken */
    OUTCOME_TAKEN,
    OUTCOMES,
};

/* In hit mode a site that awaits an outcome is given up after this many hits. */
#define WATCH_BUDGET 256

/* One probed instruction. A block has at most one. */
struct site {
    uint64_t address;
    uint32_t block;
    uint8_t condition; /* of the branch here, whose direction is counted; or CONDITION_OTHER */
    uint8_t awaited;   /* hit mode: 1 << outcome for each that must be seen before disarming */
    bool is_emulated;
    /* PLAN_MOVED: see plan/counters.h. */
    bool is_derived : 1;   /* the block has no counter */
    bool counts_falls : 1; /* the tally has how often its branch was not taken */
};

enum plan_style {
    /* Probes only what the graph cannot imply. Every thread must be seen from start to end. */
    PLAN_SPARSE,
    /* The branch or else the cheapest safe instruction of each block, for code that runs already.
     */
    PLAN_DENSE,
    /* The first safe instruction of each block. */
    PLAN_FIRST_SAFE,
    /* The first instruction of each block, for breakpoints that are removed at their first hit. */
    PLAN_FIRST,
    /* Each block that may be moved. Whoever copies it sets the address of its site. */
    PLAN_MOVED,
};

enum block_trait {
    TRAIT_EXCLUDED = 1 << 0,
    TRAIT_OPEN = 1 << 1,        /* can be entered other than by a direct edge that the plan sees */
    TRAIT_RETURN_SITE = 1 << 2, /* open only because of an edge of flow_may_drop() */
    TRAIT_PROBED = 1 << 3,
    TRAIT_GUESSED = 1 << 4, /* may be data: it is unknown, and tells nothing of its neighbours */
    TRAIT_UNWATCHED = TRAIT_EXCLUDED | TRAIT_GUESSED,
};

struct plan {
    const struct graph *graph;
    enum mode mode;
    ARRAY(struct site) sites;   /* by block */
    uint32_t *site_of;          /* for each block, or NO_ID */
    uint8_t *traits;            /* for each block */
    struct groups predecessors; /* by direct and EDGE_RESUME edges */
    /*
     * From a probed block that is not open to the only open block without a probe that leads to it.
     * A hit that no known path explains came that way.
     */
    struct map lead_ins;
    bool borrows_predecessors;
};

/* `excluded_functions` is NULL or has a flag for each function. The graph must outlive the plan. */
MUST_CHECK struct error *plan_new(const struct graph *graph, enum mode mode, enum plan_style style,
                                  const bool *excluded_functions, struct plan **result);

/* A plan of PLAN_MOVED for the same blocks. It borrows from `model`, which must outlive it. */
MUST_CHECK struct error *plan_new_moved(const struct plan *model, struct plan **result);

void plan_free(struct plan *plan);
DEFINE_AUTO(plan, plan_free)

/* The site at `address`, or NO_ID. */
uint32_t plan_site_at(const struct plan *plan, uint64_t address);

static inline const struct site *plan_site_of(const struct plan *plan, uint32_t block)
{
    return plan->site_of[block] == NO_ID ? NULL : &plan->sites.items[plan->site_of[block]];
}

/* Hit mode: whether a site with these hits has told all that it will be asked. */
static inline bool site_is_settled(const struct site *site, const uint64_t hits[OUTCOMES])
{
    unsigned seen = (hits[OUTCOME_PLAIN] != 0) | (hits[OUTCOME_TAKEN] != 0) << 1;
    return (seen && !(site->awaited & ~seen)) ||
           hits[OUTCOME_PLAIN] + hits[OUTCOME_TAKEN] >= WATCH_BUDGET;
}
