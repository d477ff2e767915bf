/* Taking a recording to another folder when its own is full or gone. */
#pragma once

#include "base/file.h"

/* What is left to do with a file of which `written` bytes are sound. */
struct rescue {
    off_t written;
    const void *bytes; /* to append */
    size_t size;
    bool publishes;
};

/*
 * Does that to a copy with a new name, in the first folder where it works: the current one, TMPDIR,
 * /tmp or /var/tmp. Only the file's owner can read the copy. Returns whether there is one.
 */
bool rescue_file(const struct output_file *file, const struct rescue *rescue,
                 struct output_file *copy);
