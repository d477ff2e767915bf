/*
 * What was observed of one module, and the results that follow from it.
 *
 * An engine adds to `hits`. Results are derived on the assumption that a thread which enters a
 * block by an edge runs through it, so the collector reports each exception: tally_leave() where a
 * thread stops, and tally_join() or tally_resume() where it goes on. For example, a thread that a
 * signal kills before its block's probe has entered that block once more than the hits say.
 *
 * Addresses are the module's own. One that lies in no block is ignored. Nothing here is
 * thread-safe.
 */
#pragma once

#include "plan/plan.h"

/* What threads that left or joined a block midway, because of a signal or their end, add to it. */
struct correction {
    int64_t unseen;     /* entries less hits of the block's site */
    int64_t unending;   /* entries less passes through its last instruction */
    int64_t dropped_in; /* entries less arrivals by an edge */
    bool was_reached;
};

struct tally {
    const struct plan *plan;
    uint64_t (*hits)[OUTCOMES];     /* for each site; an engine may point it at shared memory */
    uint64_t *falls;                /* NULL, or for each site that `counts_falls` */
    bool *is_unarmed;               /* for each site: its probe could not be planted */
    struct correction *corrections; /* for each block */
    bool has_unseen_stops; /* hit mode: threads may have stopped midway without a correction */
    bool has_every_signal; /* none was delivered without tally_leave() */
    uint64_t (*own_hits)[OUTCOMES]; /* what `hits` was at first */
};

/* Starts with no hits. `plan` must outlive it. tally_release() works even after an error. */
MUST_CHECK struct error *tally_init(struct tally *tally, const struct plan *plan);
void tally_release(struct tally *tally);

/*
 * A thread stopped before the instruction at `address` had run. `has_fired` says that a probe on
 * that very instruction had already counted it.
 */
void tally_leave(struct tally *tally, uint64_t address, bool has_fired);

/* A thread goes on at `address`. With `is_entry`, a block that starts there is entered anew. */
void tally_join(struct tally *tally, uint64_t address, bool is_entry);

/* The same in the middle of a block. `will_fire` says whether a site at `address` is yet to. */
void tally_resume(struct tally *tally, uint64_t address, bool will_fire);

/* A thread stopped on its way into the block at `address`. tally_join() may enter it later. */
void tally_turn_away(struct tally *tally, uint64_t address);

/* A thread is known to have reached `address`. */
void tally_reach(struct tally *tally, uint64_t address);

/*
 * Sets the states and counts of `module`, which has the plan's graph and the arrays for its mode.
 * `running` is the number of threads that may be between two probes. Sets `contradiction` to a
 * block where the hits contradict the graph, or to NO_ID. Fails only if memory runs out. The tally
 * is not changed, so this may be called again as hits come.
 */
MUST_CHECK struct error *tally_derive(const struct tally *tally, uint32_t running,
                                      struct module *module, uint32_t *contradiction);

/* Whether the block is one instruction such as hlt, so that the corrections tell of each entry. */
bool tally_sees_trap(const struct tally *tally, uint32_t block);

/* The hits of the block's site, or NULL if it has no working one. */
static inline const uint64_t *tally_hits_of(const struct tally *tally, uint32_t block)
{
    uint32_t site = tally->plan->site_of[block];
    return site == NO_ID || tally->is_unarmed[site] ? NULL : tally->hits[site];
}
