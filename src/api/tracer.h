/*
 * The tracer of the calling process. A probe counts in shared memory, and names its site in the
 * event ring when the counter leaves 0. Taking a hit moves the counter into the module's totals.
 * A probe runs nothing in user space, so even the code that we call ourselves can be traced.
 */
#pragma once

#include "api/boundary.h"
#include "record/self.h"

struct tracer_module {
    void *pin;       /* from dlopen(): keeps the code mapped, so that writing to it stays safe */
    uint32_t *slots; /* for each site: its place in `hits`, if the hit there is still its own */
};

struct ucov_tracer {
    struct api_options options;
    struct session session;
    struct supervisor supervisor;
    struct self_target self;
    ARRAY(struct tracer_module) modules;
    ARRAY(struct ucov_hit) hits; /* has room for every site */
    bool can_disarm;
    bool *is_ours; /* a page that fork() wipes: a child shares the counters, but must leave them */
};

/* Disarms a site wherever the process has it, or arms it again. */
MUST_CHECK struct error *tracer_set_armed(struct ucov_tracer *tracer,
                                          const struct probed_module *module, uint32_t site,
                                          bool is_armed);
