/* Joining recordings, one at a time. Any order and grouping gives the same file, byte for byte. */
#pragma once

#include "base/observer.h"
#include "store/recording.h"

/*
 * Adds `input` to `*sum`, which is NULL before the first. A module that the sum lacks is moved out
 * of `input`, which afterwards, and like the sum after an error, can only be freed.
 */
MUST_CHECK struct error *merge_add(struct recording **sum, struct recording *input);

/* Puts the sum in its one order, and tells of different builds that have stayed apart. */
MUST_CHECK struct error *merge_finish(struct recording *sum, const struct observer *observer);
