/* Finds the file behind each mapping of a perf.data, and never one with another build id. */
#pragma once

#include "hwtrace/code.h"

/* The outcome of one search. */
struct found_file {
    const char *name; /* as perf recorded it */
    struct perf_build_id id;
    uint32_t image;    /* or NO_ID */
    char *problem;     /* without an image: why, as a gap's description */
    bool is_unchecked; /* the recording has no build id for it */
    bool is_reported;
};

struct files {
    /* Set by the caller. The paths may be NULL. */
    const struct perf_data *data;
    struct traced_code *code;
    const char *symfs, *vmlinux;

    ARRAY(struct found_file) found;
    struct map file_of_mapping;
    bool has_opened_kcore;
    uint32_t kcore; /* image, or NO_ID */
};

void files_free(struct files *files);

/* `file` is valid until the next call. A kernel's image has its bias. */
MUST_CHECK struct error *files_find(struct files *files, uint32_t mapping,
                                    struct found_file **file);

/* The image that `perf record --kcore` saved, at run-time addresses; or NO_ID. */
MUST_CHECK struct error *files_kcore(struct files *files, uint32_t *image);

/* Whether the name is that of memory with no file behind it. */
bool mapping_is_anonymous(const char *name);
