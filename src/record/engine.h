/*
 * An engine is the way in which one mapping is armed and its hits are read. It decides nothing:
 * the supervisor says when, and turns what fails into a gap or gives the mapping to another engine.
 *
 *     open -> (prepare -> arm -> take_hits or take_trap -> withdraw)... -> finish -> close
 *
 * Between `arm` and `withdraw`, record/sites.h disarms single sites and arms them again. Only
 * `arm`, `locate` and `withdraw` must be given.
 *
 * All calls come from the supervisor's one thread. An engine keeps its state in the supervisor, and
 * borrows all else. After an error of `prepare` or `arm` the next engine is tried, unless the
 * thread is gone (ESRCH). The message may then become the reason of a gap, as in "its code is
 * writable".
 */
#pragma once

#include "record/target.h"

struct supervisor;

struct engine {
    const char *name;
    /* Its probes are breakpoints that stop the thread for `take_trap`. */
    bool has_breakpoints;

    /*
     * Checks that the engine can work here, and sets its own state in the supervisor.
     * The error is ERROR_UNSUPPORTED if another engine may do better.
     */
    struct error *(*open)(struct supervisor *supervisor);

    /*
     * Does the slow work for a module that needs no target, once. It may point the tally at
     * counters of its own, and marks the sites that it cannot arm.
     */
    struct error *(*prepare)(struct supervisor *supervisor, struct probed_module *module);

    /*
     * Puts the probes of a prepared module into a placement. The thread is stopped and `can_call`.
     * Unless the mapping `is_fresh`, the program may have changed its bytes, and they are kept.
     * After an error the mapping is as good as it was.
     */
    struct error *(*arm)(struct supervisor *supervisor, struct thread *thread,
                         struct placement *placement, bool is_fresh);

    /* Only if `arm` replaces the mapping: whether this is one of those, and of which module. */
    struct probed_module *(*owner)(const struct supervisor *supervisor,
                                   const struct mapping *mapping);

    /*
     * Gives the collector all hits that came so far, and disarms what keeps firing. It is called
     * before each stop is looked at, so that a thread's hits and events stay in order.
     */
    struct error *(*take_hits)(struct supervisor *supervisor);

    /* Brings tallies up to date that the target does not count in itself. */
    struct error *(*read_counters)(struct supervisor *supervisor);

    /*
     * The thread ran the breakpoint of `site`, and the registers stand at it. Changes them to those
     * with which it is to go on. The caller counts the hit.
     */
    struct error *(*take_trap)(struct supervisor *supervisor, struct thread *thread,
                               const struct placement *placement, uint32_t site,
                               struct registers *registers);

    /*
     * Changes the registers of a stopped thread to those that the program would have, and returns
     * whether a probe has counted the instruction at which it then stands.
     */
    bool (*locate)(const struct supervisor *supervisor, const struct thread *thread, bool is_fault,
                   struct registers *registers);

    /*
     * Takes what `arm` added out of a space whose breakpoints are cleared. The thread `can_call`.
     * It is called for each thread that is let go.
     */
    struct error *(*withdraw)(struct supervisor *supervisor, struct thread *thread);

    /* Stops counting, and takes the last hits. */
    struct error *(*finish)(struct supervisor *supervisor);

    /* Frees the state. The tallies' counters go with it. */
    void (*close)(struct supervisor *supervisor);
};

extern const struct engine bpf_engine;
extern const struct engine detour_engine;
extern const struct engine ptrace_engine;

/* Whether it is armed at the sites of its module's plan, which record/sites.h can then write. */
static inline bool placement_has_probes(const struct placement *placement)
{
    return placement->engine && placement->engine != &detour_engine;
}
