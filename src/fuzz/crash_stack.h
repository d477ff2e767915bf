/* Where a thread crashed, and how it came there. */
#pragma once

#include "record/target.h"

/*
 * Appends a zero-terminated line for each frame of a stopped thread, from the innermost on. A frame
 * that is there already is left out, so that recursions of any depth look alike. `place` is the
 * index of the first frame in a module and outside a sanitizer, or 0.
 */
void crash_stack_read(const struct thread *thread, struct buffer *frames, uint32_t *place);
