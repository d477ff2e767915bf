/* The built loader hook. */
#pragma once

#include "base/buffer.h"

/* Appends the library, set to call the tracer at `socket_path`. */
MUST_CHECK struct error *loader_hook_image(const char *socket_path, struct buffer *image);
