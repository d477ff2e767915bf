/* What a fuzzer has set up for its target, by its environment and the target's arguments. */
#pragma once

#include "fuzz/direct.h"
#include "fuzz/handshake.h"

struct fuzzer_links {
    struct direct_links direct; /* its map is our own if the fuzzer names none */
    const struct cmplog_version *cmplog;
    struct shared_memory input;
};

MUST_CHECK struct error *links_attach(struct fuzzer_links *links);
void links_release(struct fuzzer_links *links);

/* Has the target take its inputs from shared memory, if its style gains by that. */
MUST_CHECK struct error *links_share_inputs(struct fuzzer_links *links,
                                            struct target_options *target);
