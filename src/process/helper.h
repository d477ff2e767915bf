/* Helper processes, and the descriptors that are passed to them. */
#pragma once

#include <stdbool.h>

#include "process/status.h"

/* Returns false, with errno, on failure. */
bool descriptor_send(int socket, int descriptor);

/* Returns false at the end of the stream. `descriptor` is -1 if there was no room for it. */
bool descriptor_receive(int socket, int *descriptor);

/*
 * Runs `serve` in a process that is no child of ours, has every signal blocked, and is called
 * `name`. It inherits all descriptors. Gives our end of the socket whose other end `serve` gets.
 */
MUST_CHECK struct error *helper_start(const char *name, void (*serve)(int socket, void *context),
                                      void *context, int *socket);

/* For a helper: closes every descriptor but one, so that it keeps no pipe from ending. */
void helper_keep_only(int descriptor);

/* Raises the soft limit on descriptors to the hard one. Children inherit that. */
void descriptors_raise_limit(void);
