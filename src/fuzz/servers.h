/* What starting the servers and running inputs share. */
#pragma once

#include "fuzz/executor.h"
#include "inject/fork_stub.h"

MUST_CHECK struct error *servers_request(struct executor *executor, enum server_kind kind,
                                         enum fork_request request);

/* As executor_wait(), but also for a stop under ptrace. Meanwhile it disarms the child's hot
 * probes.
 */
MUST_CHECK struct error *servers_wait(struct executor *executor, double deadline, int watched,
                                      bool *has_changed);

/* Lists the sightings since the last call, adds them to the totals, and resets their counters. */
MUST_CHECK struct error *servers_collect(struct executor *executor);

struct executor_module *servers_module_of(const struct executor *executor, uint32_t feature);
