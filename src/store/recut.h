/* Several recordings of one module, brought to the same blocks so that their ids mean the same. */
#pragma once

#include "store/recording.h"

/* A zeroed one is empty. */
struct common_cut {
    struct graph *joined;         /* NULL if all recordings have equal graphs */
    ARRAY(struct module) modules; /* they borrow their graph and their paths */
};

/*
 * Points `results[N]` at what `recordings[N]` says of the module, or at NULL if it lacks it. As in
 * a merge, blocks are cut wherever any recording cuts them, code that an analysis did not find is
 * unknown in its recording, and copies of the file within one recording add up. The results last as
 * long as `cut` and the recordings.
 */
MUST_CHECK struct error *recordings_recut(const struct recording *const *recordings, uint32_t count,
                                          const struct identity *identity, struct common_cut *cut,
                                          const struct module **results);

void common_cut_free(struct common_cut *cut);
