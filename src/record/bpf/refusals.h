/* Finding the sites that the kernel would not arm. In a file that is not mapped, it says nothing.
 */
#pragma once

#include "record/bpf/probes.h"

/* Marks them in the module's tally, and counts them in `refused`. Call it before linking. */
MUST_CHECK struct error *find_refusals(struct probes *probes, int program);
