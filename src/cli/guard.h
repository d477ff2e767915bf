/* Removes a runner's folder if a signal ends ucov. */
#pragma once

#include "validate/run.h"

/* Call it with NULL before the runner is freed. */
void guard_runner(const struct runner *runner);
