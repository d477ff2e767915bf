/* The memory mappings of a process, from /proc. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "binary/binary.h"

struct mapping {
    uint64_t start, end, offset;
    dev_t device;
    ino_t inode;    /* 0 without a file */
    int protection; /* as for mmap() */
    bool is_executable, is_shared;
    const char *path;
};

struct mappings {
    ARRAY(struct mapping) list; /* by address */
    struct buffer text;
};

MUST_CHECK struct error *mappings_read(pid_t pid, struct mappings *mappings);
void mappings_free(struct mappings *mappings);

/* The one that holds `address`, or NULL. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/* What loading added to the addresses of `binary`. False if the mapping holds none of its code. */
bool mapping_bias(const struct mapping *mapping, const struct binary *binary, uint64_t *bias);

/* Cuts off the " (deleted)" that the kernel appends to the path of a file that is gone. */
void mapping_trim_path(char *path);

enum {
    MAPPING_SOURCE_SIZE = PATH_MAX + 64
};

/* A path by which we can open the mapped file, whatever the process's root and mounts. */
void mapping_source(pid_t pid, const struct mapping *mapping, char source[MAPPING_SOURCE_SIZE]);
