/* Proving the decoders on this machine's processor, with a known program. */
#pragma once

#include "crosscheck/crosscheck.h"

struct hardware_test {
    const char *name;
    enum witness_source source;
};

enum {
    HARDWARE_TESTS = 3
};

extern const struct hardware_test hardware_tests[HARDWARE_TESTS];

struct hardware_result {
    struct crosscheck *check; /* the caller frees it */
    enum crosscheck_verdict verdict;
    uint64_t executions;       /* of all blocks, by the probes */
    uint32_t differing_counts; /* blocks that ran another number of times by the witness */
};

/* Counts the program's blocks with probes and with the test's tracer, in the runner's folder. */
MUST_CHECK struct error *hardware_test_run(const struct hardware_test *test,
                                           const struct runner *runner,
                                           const struct observer *observer,
                                           struct hardware_result *result);
