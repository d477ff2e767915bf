/* Which ways a module's conditional branches went. */
#pragma once

#include "store/recording.h"

struct directions {
    const struct module *module;
    uint32_t
        *ways_in; /* in hit mode: how many edges lead to each block from code that may have run */
};

MUST_CHECK struct error *directions_init(struct directions *directions,
                                         const struct module *module);
void directions_free(struct directions *directions);

/*
 * How often the branch that ends `block` was taken (EDGE_JUMP) or not (EDGE_FALL); COUNT_UNKNOWN if
 * the recording does not prove it. In hit mode it is 0 or 1, as far as the covered blocks show.
 */
uint64_t directions_count(const struct directions *directions, uint32_t block, enum edge_kind kind);
