/* Turns the signals that ucov gets into control messages for a recording. */
#pragma once

#include "base/error.h"

/*
 * Gives the descriptor to read them from. Without a command it also takes signals that our parent
 * left ignored, which a command would have to find so. With one it also takes those of job control.
 */
MUST_CHECK struct error *relay_signals(bool has_command, int *control);

/* After Ctrl-C, a shell ends its loop or script only if we die of SIGINT, as the command did. */
void relay_die_if_interrupted(void);

/* A write to a closed pipe or past the size limit then fails, and does not kill us. */
void survive_failed_writes(void);
