/* Finding the file of a recorded module again. */
#pragma once

#include "binary/binary.h"

/* The values of --binary: files, and folders to look in. AUTO_FREE works on one. */
typedef word_array binary_places;

/*
 * Tries `places`, which may be NULL, the recorded path, the current folder and the system's
 * build-id folders, then debuginfod if DEBUGINFOD_URLS is set. Gives only a file of that identity.
 * Otherwise the error is ERROR_NOT_FOUND, and names a file that was refused if there was one.
 */
MUST_CHECK struct error *binary_locate(const char *path, const struct identity *identity,
                                       const binary_places *places, struct binary **result);
