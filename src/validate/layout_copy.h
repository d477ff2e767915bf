/*
 * A copy of the original that lies in memory as the rewritten file does. Programs hash, sort and
 * print the addresses of their functions and data, and walk their own program headers. The copy has
 * the rewritten file's list of segments, so it is loaded at the same address. Where the rewritten
 * code has a pointer to a moved function, the copy has the same number, and at that address a
 * thunk: a jump to its own function. Its code and blocks are otherwise the original's.
 */
#pragma once

#include "validate/translation.h"

typedef ARRAY(struct segment) segment_array;

struct layout_copy {
    struct buffer image; /* first, for AUTO_FREE */
    bool was_needless;   /* the original lies like that as it is */
    bool is_complete;    /* no segment or pointer had to stay different */
};

MUST_CHECK struct error *layout_copy_make(const struct binary *const binaries[SIDES],
                                          const struct graph *const graphs[SIDES],
                                          const struct translation *translation,
                                          struct layout_copy *copy);

/* Whether the blocks of a copy's recording start with those of its file's, under the same ids. */
bool layout_copy_has_blocks_of(const struct recording *copy, const struct recording *file);

/*
 * layout_segments.c: gives `image`, which holds the original, the segments that the rewritten file
 * adds after its end, with no contents. Tells whether the two then have the same ones.
 */
MUST_CHECK struct error *layout_add_segments(const struct binary *const binaries[SIDES],
                                             struct buffer *image, bool *are_alike,
                                             segment_array *added);
