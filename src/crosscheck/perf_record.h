/* Running a command under 'perf record', with nothing of perf's in its process. */
#pragma once

#include "record/record.h"

/*
 * Saves the trace of the command and its children at `path`. `event` is perf's, such as
 * "intel_pt//u". If perf refuses, the error is ERROR_UNSUPPORTED and the command has not run.
 */
MUST_CHECK struct error *perf_record(const struct record_options *command, const char *event,
                                     bool is_per_thread, const char *path, int *wait_status);
