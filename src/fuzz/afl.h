/* Serving AFL++: through a direct server where that can be, and else through a followed one. */
#pragma once

#include "fuzz/startup.h"

struct afl_options {
    struct target_options target; /* its mode and its input are not used */
    bool has_counts;              /* and edges, in the map */
    const char *output;           /* where the campaign's coverage is saved, or NULL */
};

/* Whether a fuzzer waits on the protocol's descriptors. Call it before opening anything. */
bool afl_is_listening(void);

/* Closes the protocol's descriptors. */
void afl_hang_up(void);

/* Serves the fuzzer until it hangs up. */
MUST_CHECK struct error *afl_serve(const struct afl_options *options);

/* One run without the protocol, as afl-showmap asks for a single input. */
MUST_CHECK struct error *afl_run_once(const struct afl_options *options, int *wait_status,
                                      uint32_t *bytes_set);
