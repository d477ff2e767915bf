/* The built LD_AUDIT library that puts one shared library in the place of another. */
#pragma once

#include "base/buffer.h"

/* Appends the library, set to load `path` when a program asks for a file of either name. */
MUST_CHECK struct error *substitute_image(const char *name, const char *other_name,
                                          const char *path, struct buffer *image);
