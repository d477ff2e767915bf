/* Where files are kept by build id: debug folders and debuginfod. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "binary/identity.h"

/* Copies the folder at `index`: those of UCOV_DEBUG_PATH, then the system's. False past the last.
 */
bool debug_folder(unsigned index, char folder[PATH_MAX]);

/* Writes FOLDER/.build-id/ab/cdef and `suffix`. False without a build id, or if it is too long. */
bool build_id_path(char path[PATH_MAX], const char *folder, const struct identity *identity,
                   const char *suffix);

enum download_kind {
    DOWNLOAD_DEBUG_FILE,
    DOWNLOAD_EXECUTABLE,
};

/*
 * The path of the file in debuginfod's cache, for the caller to free, or NULL. Does nothing unless
 * DEBUGINFOD_URLS is set and the system has libdebuginfod.
 */
char *build_id_download(const struct identity *identity, enum download_kind kind);
