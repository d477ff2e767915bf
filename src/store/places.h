/* Checking the files that a user offers as a recording's binaries. */
#pragma once

#include "binary/locate.h"
#include "store/recording.h"

/*
 * Refuses a place that does not exist, and a file that is no module of the recordings. A search
 * would pass over either in silence, and use another file than the user meant.
 */
MUST_CHECK struct error *places_check(const binary_places *places,
                                      const struct recording *const *recordings, unsigned count);
