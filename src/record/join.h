/* Becoming the tracer of processes that run, and of their descendants. */
#pragma once

#include "record/supervisor.h"

/*
 * Arms the processes of the session's options, one after another, each with all its threads held.
 * `spared` and its descendants are left out: it is the process that asked for the recording.
 */
MUST_CHECK struct error *join_processes(struct supervisor *supervisor, pid_t spared);
