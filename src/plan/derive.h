/* The two halves of tally_derive(). */
#pragma once

#include "plan/tally.h"

MUST_CHECK struct error *derive_hits(const struct tally *tally, struct module *module);
MUST_CHECK struct error *derive_counts(const struct tally *tally, uint32_t running,
                                       struct module *module, uint32_t *contradiction);
