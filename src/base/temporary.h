/* Scratch space under TMPDIR. */
#pragma once

#include "base/error.h"

/* Opens a file that has no name, so that nothing is left behind. */
MUST_CHECK struct error *temporary_file(int *descriptor);
