/* A witness for any processor: the command runs one instruction at a time, and no byte changes. */
#pragma once

#include "hwtrace/witness.h"
#include "record/record.h"

/*
 * Runs the command of `options` and all its descendants. Fills in which blocks ran, the gaps and
 * the wait status of `recording`, which is in hit mode, for just the modules and blocks it has.
 * `blocks_expected` is for showing progress. The process must have no other children, and no other
 * threads that take SIGCHLD.
 */
MUST_CHECK struct error *step_into(const struct record_options *options, uint64_t blocks_expected,
                                   struct recording *recording, struct witness *witness);
