/* What code does with its stack frame. */
#pragma once

#include "cfg/finder/finder.h"

/*
 * Whether the function at `position` may return to somewhere other than after its call, as one does
 * that prints the text which follows the call.
 */
bool frames_may_skip_data(const struct code *code, uint32_t position);

/*
 * Whether the block starts by making a frame that lasts until code which is not BLOCK_GUESSED takes
 * down exactly that frame and returns. That code cannot run without it.
 */
bool frames_is_needed(const struct code *code, const struct graph *graph, uint32_t block);
