/* Hit mode: takes away probes that have fired and keep firing. */
#pragma once

#include "record/bpf/memory.h"
#include "record/bpf/tree.h"

enum {
    OPEN_MEMORIES = 16
};

struct disarmer {
    struct {
        struct memory memory;
        uint32_t process, execs;
        uint64_t last_use;
    } open[OPEN_MEMORIES];
    uint64_t clock;
};

/* Serves the probe program's requests, and frees children that are not followed of their traps. */
MUST_CHECK struct error *disarmer_serve(struct disarmer *disarmer, struct tree *tree);

void disarmer_release(struct disarmer *disarmer);
