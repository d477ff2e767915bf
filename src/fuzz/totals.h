/* The coverage of many runs, as one recording in hit mode. */
#pragma once

#include "store/recording.h"

/*
 * Adds a recording, which stays as it is, to `*total`, which is NULL before the first. Sets
 * `has_grown` if that changes it.
 */
MUST_CHECK struct error *totals_add(struct recording **total, const struct recording *recording,
                                    bool *has_grown);
