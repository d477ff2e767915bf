/* A small program that needs no library and always takes the same path, to test tracers with. */
#pragma once

#include "base/error.h"

/* Creates the executable file. */
MUST_CHECK struct error *known_program_write(const char *path);
