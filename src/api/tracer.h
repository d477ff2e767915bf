/*
 * The tracer of the calling process. A probe counts in shared memory, and names its site in the
 * event ring when the counter leaves 0. Taking a hit moves the counter into the tally's `own_hits`.
 * A probe runs nothing in user space, so even the code that we call ourselves can be traced.
 */
#pragma once

#include "api/boundary.h"
#include "record/bpf/memory.h"
#include "record/session.h"

struct tracer_module {
    struct probes *probes;
    struct memory memory;
    void *pin;       /* from dlopen(): keeps the code mapped, so that writing to it stays safe */
    uint32_t *slots; /* for each site: its place in `hits`, if the hit there is still its own */
};

struct ucov_tracer {
    struct api_options options;
    struct session session;
    struct channel channel;
    struct keeper keeper;
    ARRAY(struct tracer_module) modules;
    ARRAY(struct ucov_hit) hits; /* has room for every site */
    bool *is_ours; /* a page that fork() wipes: a child shares the counters, but must leave them */
};

/* The text of a field of /proc/self/status; empty if there is no such field. */
MUST_CHECK struct error *own_status_field(const char *name, char *value, size_t size);
