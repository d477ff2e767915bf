/* Instructions that chance does not explain: they show that they, and what follows, are code. */
#pragma once

#include "cfg/finder/finder.h"

enum anchor {
    ANCHOR_NONE,
    ANCHOR_LATER, /* what precedes it in the block may be data that happens to decode */
    ANCHOR_FIRST,
};

/* Looks for one in a block, by what is BLOCK_GUESSED so far and by the result of doubts_find(). */
enum anchor anchors_find(const struct finder *finder, const struct graph *graph,
                         const uint8_t *doubts, uint32_t block);
