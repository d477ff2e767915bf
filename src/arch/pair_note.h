/*
 * The note that counts where an indirect call or jump leads. Each area has a table that many sites
 * share. A site and a target have one slot in it, which belongs to the first pair that wants it.
 */
#pragma once

#include <stdint.h>

enum {
    PAIR_SLOTS = 1 << 15,
    PAIR_NOTE_SIZE_MAX = 224,
};

/*
 * A target is its distance from `base`, and is noted only if that fits 32 bits. Its slot is the
 * distance plus `salt`, modulo PAIR_SLOTS. No two sites of a table have the same salt, so a slot's
 * number and its key tell the site.
 */
struct pair_site {
    uint64_t base;
    uint32_t table; /* its offset in the area, or 0 for no note */
    uint32_t salt;
};

struct pair_slot {
    uint64_t key; /* the complement of the distance, or 0 if the slot is free */
    uint64_t count;
};
