/* Turns the signals that ucov gets into control messages for a recording. */
#pragma once

#include "base/error.h"

/*
 * Gives the descriptor to read them from. With `overrides_ignored`, it also takes signals that our
 * parent left ignored; a command that we start would then no longer find them so.
 */
MUST_CHECK struct error *relay_signals(bool overrides_ignored, int *control);

/* A write to a closed pipe or past the size limit then fails, and does not kill us. */
void survive_failed_writes(void);
