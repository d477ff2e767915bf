/* Multi-uprobe links, which libbpf before 1.3 does not know. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum {
    ATTACH_UPROBE_MULTI = 48,
    LINK_MAX_PROBES = 1 << 20,
};

/*
 * Probes the file offsets of `file`, in the process `pid` or, with 0, in all. Returns the link's
 * descriptor, or -1 and errno.
 */
int link_create(int program, int file, const uint64_t *offsets, const uint64_t *cookies,
                uint32_t count, pid_t pid);

/* Closes links side by side, since each waits for a grace period that they can share. */
void links_close(const uint32_t *links, uint32_t count);
