/* Validating by running both files, once for each input. */
#pragma once

#include "validate/comparison.h"

/* `map` may be NULL. */
MUST_CHECK struct error *validate_by_running(const struct validate_options *options,
                                             const struct map_file *map,
                                             struct validation *validation);
