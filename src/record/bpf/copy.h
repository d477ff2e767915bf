/*
 * The private copy of a module's code: the file that carries the uprobes. Only the target maps it,
 * so nobody else traps, and the module's own file stays free to be replaced or removed.
 *
 * The breakpoints are written into the copy itself, once. Every process then shares those pages,
 * mapping them costs nothing for each probe, and one write disarms a probe everywhere. The second
 * half of the file keeps the bytes as they were.
 */
#pragma once

#include "record/modules.h"

struct copy {
    int descriptor;
    dev_t device;
    ino_t inode;
    uint8_t *bytes; /* the first half, mapped shared; at the offsets of the module's file */
    size_t size;    /* of one half */
};

/* Makes it in `folder`, or as a memfd if that is -1. copy_free() works even after an error. */
MUST_CHECK struct error *copy_create(int folder, const struct probed_module *module,
                                     struct copy *copy);
void copy_free(struct copy *copy);

/*
 * Has the kernel plant the attached probes of some sites, which also makes it read their
 * instructions, and marks the sites that it refuses. With `keeps`, the breakpoints are then written
 * into the copy.
 */
MUST_CHECK struct error *copy_plant(struct copy *copy, struct probed_module *module, uint32_t first,
                                    uint32_t end, bool keeps);

/* Opens the copy under `path` in the folder, so that /proc/PID/maps shows that path. */
int copy_open_as(const struct copy *copy, int folder, const struct probed_module *module,
                 const char *path);

/* Takes all breakpoints out of the copy that `descriptor` names. */
void copy_restore(int descriptor);
