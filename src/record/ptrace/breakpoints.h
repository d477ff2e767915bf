/* Writing breakpoints into a stopped thread's address space, and taking them out. */
#pragma once

#include "record/ptrace/tracer.h"

/* Plants every site of the placement, except those that hit mode has seen already. */
MUST_CHECK struct error *breakpoints_plant(struct tracer *tracer, const struct thread *thread,
                                           struct placement *placement);

MUST_CHECK struct error *breakpoints_remove(const struct thread *thread,
                                            const struct placement *placement, uint32_t site);

/* Hit mode: notes the first hit of a site that `placement` has dropped, so that others can too. */
MUST_CHECK struct error *breakpoints_retire(struct tracer *tracer, struct placement *placement,
                                            uint32_t site);

/* Removes the sites that were retired since this space last did so. */
MUST_CHECK struct error *breakpoints_catch_up(struct tracer *tracer, const struct thread *thread);

/* Removes all, the loader's hook too. The placements stay, to explain traps already under way. */
MUST_CHECK struct error *breakpoints_clear(struct tracer *tracer, const struct thread *thread);

/* The file's bytes of a site's instruction, and that instruction as loaded at `bias`. */
const uint8_t *site_decode(const struct probed_module *module, uint32_t site, uint64_t bias,
                           struct instruction *instruction);
