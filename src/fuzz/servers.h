/* What starting the servers and running inputs share. */
#pragma once

#include "fuzz/runner.h"
#include "inject/fork_stub.h"

MUST_CHECK struct error *servers_request(struct runner *runner, enum server_kind kind,
                                         enum fork_request request);

/* As runner_wait(), but also for a stop under ptrace. Meanwhile it disarms the child's hot probes.
 */
MUST_CHECK struct error *servers_wait(struct runner *runner, double deadline, int watched,
                                      bool *has_changed);

/* Lists the sightings since the last call, adds them to the totals, and resets their counters. */
MUST_CHECK struct error *servers_collect(struct runner *runner);

struct runner_module *servers_module_of(const struct runner *runner, uint32_t feature);
