/* Joining the results of two recordings of one module. */
#pragma once

#include "store/recording.h"

/*
 * Adds the results of `input` to `sum`, by address range. Branch counts stay only if both have
 * them; otherwise the sum is reduced to hit mode.
 */
MUST_CHECK struct error *module_merge(struct module *sum, const struct module *input);

/* The same for a sum whose graph is cut wherever that of `input` is, and so stays as it is. */
MUST_CHECK struct error *module_add_to_finer(struct module *sum, const struct module *input);

/* Gives the module the form that merging does, reduced to `mode`. */
void module_settle(struct module *module, enum mode mode);
