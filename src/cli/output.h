/* What the value of -o names. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Whether it is "-", or another name of standard output. That must be written as it is: replacing
 * the file behind it would lose what was written before, as with `-o /dev/stdout >>log`.
 */
bool output_is_standard(const char *path);

/* Whether both name one regular file. */
bool output_is_input(const char *output, const char *input);

/* For a recording that cannot go to standard output, nor replace `source`, which may be NULL. */
MUST_CHECK struct error *output_check_recording(const char *output, const char *source);
