/* The cache's folder: finding it, trusting it and bounding its size. */
#pragma once

#include "base/buffer.h"

#define CACHE_ENTRY_SUFFIX ".graph"

/* A descriptor of the folder, which is made if need be; -1 if there is none to trust. */
int cache_folder_open(void);

/* A descriptor of the entry, which then counts as recently used; -1 if there is none to trust. */
int cache_folder_open_entry(int folder, const char *name);

/* Replaces an entry, and evicts those that have gone unused longest. Gives up in silence. */
void cache_folder_store(int folder, const char *name, const struct buffer *contents);
