/* Scratch space under TMPDIR. */
#pragma once

#include "base/error.h"

/* TMPDIR, or else /tmp. */
const char *temporary_folder(void);

/* Opens a file that has no name, so that nothing is left behind. */
MUST_CHECK struct error *temporary_file(int *descriptor);
