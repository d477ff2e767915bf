/* Memory that ucov, a target and perhaps a fuzzer share. */
#pragma once

#include "process/remote_call.h"

/* A zeroed one is none. */
struct shared_memory {
    uint8_t *bytes;
    size_t size;
    int descriptor; /* or 0 for a System V segment */
    int id;
};

/* What a fuzzer's environment variable names, by an id or as shm_open() does. None if it is unset.
 */
MUST_CHECK struct error *shared_memory_attach(const char *variable, struct shared_memory *memory);

MUST_CHECK struct error *shared_memory_create(size_t size, struct shared_memory *memory);
void shared_memory_release(struct shared_memory *memory);

/* Maps it into a process that has inherited the descriptor, and closes that there. */
MUST_CHECK struct error *shared_memory_give(const struct shared_memory *memory,
                                            struct remote *remote, uint64_t *address);

/* A copy of a descriptor among those of a fork server. It is closed on exec. */
MUST_CHECK struct error *descriptor_for_server(int descriptor, int *copy);
