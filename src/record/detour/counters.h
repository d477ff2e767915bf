/* Where a moved module's counters lie: in its blocks, and in each thread's area. */
#pragma once

#include "record/detour/state.h"

/* Places them after those of the engine's other modules. The layout must be made. */
MUST_CHECK struct error *counters_place(const struct detours *detours, struct moved_module *moved);

/* Sets the module's tally from `sums`, which is laid out as an area is. */
void counters_read(const struct moved_module *moved, const uint64_t *sums);
