/* The crashes of a corpus, grouped by their signals and call stacks. */
#pragma once

#include "fuzz/corpus.h"

MUST_CHECK struct error *crash_groups_show(const struct corpus *corpus);
