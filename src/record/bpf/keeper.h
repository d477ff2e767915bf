/*
 * A detached process that owns the links. A tracer that is killed while it attaches or detaches
 * leaks breakpoints; the keeper finishes the job, resumes any target that was held back, and takes
 * the slow detach off the user's clock. It ends when our end of its socket closes.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "record/bpf/channel.h"

enum {
    LINK_MAX_PROBES = 8192, /* so that one message holds a link's probes */
    INT3 = 0xcc,
};

struct keeper {
    int socket;
    bool is_running;
};

struct link_probes {
    uint32_t count;
    uint64_t offsets[LINK_MAX_PROBES], cookies[LINK_MAX_PROBES];
};

MUST_CHECK struct error *keeper_start(struct keeper *keeper, const struct channel *channel);

/* With `waits`, returns only when every probe is gone. Does nothing to a zeroed keeper. */
void keeper_stop(struct keeper *keeper, bool waits);

/* Gives the keeper's number for the new link. */
MUST_CHECK struct error *keeper_attach(struct keeper *keeper, int program, int file, pid_t pid,
                                       const struct link_probes *probes, int *link);

/* Does not wait. */
MUST_CHECK struct error *keeper_detach(struct keeper *keeper, int link);

/* Lets the keeper close its copy of `descriptor` last, for what is slow to release. */
MUST_CHECK struct error *keeper_hold(struct keeper *keeper, int descriptor);

/*
 * Attaches the probes for the keeper alone, which maps the file and reads the bytes back. Sets
 * `is_armed` for each probe. The link stays, and affects no other process.
 */
MUST_CHECK struct error *keeper_try(struct keeper *keeper, int program, int file,
                                    const struct link_probes *probes, bool *is_armed);

/* Returns once the keeper has taken all earlier orders. */
MUST_CHECK struct error *keeper_synchronise(struct keeper *keeper);
