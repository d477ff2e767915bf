/*
 * Detours that need no supervisor: they count in a fuzzer's map, which all threads and children
 * share. Whoever plants them must give the process a handler for inject/trap_table.h.
 */
#pragma once

#include "inject/injected.h"
#include "plan/map_slots.h"
#include "process/remote_call.h"
#include "record/modules.h"

/* Addresses are those of the process. */
struct standalone {
    /* The caller sets these. The map and the marks are shared memory, and get mapped again. */
    struct remote *remote;
    uint64_t map, map_size;
    uint64_t marks, mark_count; /* or 0, if nothing is recorded */
    bool has_counts;
    struct log_settings log; /* its `table` is 0 unless comparisons are logged */
    uint64_t start;          /* an address that is changed to that of its copy, if it gets one */

    struct trap_tables traps;
    uint32_t comparison_count;
    uint64_t near_map, near_marks; /* where the latest module has them */
};

/*
 * Maps copies of a module that the process has at `bias`, and leads its code there. No thread may
 * be running that code. The error is ERROR_UNSUPPORTED if probes may do better.
 */
MUST_CHECK struct error *standalone_arm(struct standalone *standalone, struct probed_module *module,
                                        const struct block_slots *slots, uint64_t bias);

/* Maps injected code at `start`, or anywhere if that is 0, and gives where it is entered. */
MUST_CHECK struct error *standalone_inject(struct remote *remote, const struct injected *injected,
                                           uint64_t start, uint64_t *entry);
