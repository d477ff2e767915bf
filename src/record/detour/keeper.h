/*
 * A process that outlives the supervisor. Should that die, nobody gives new threads an area of
 * their own or empties the rings, so the keeper switches off the notes that depend on either.
 */
#pragma once

#include "base/error.h"

MUST_CHECK struct error *detour_keeper_start(int file, int *keeper);

/* Tells it that no process runs the copies any more. `keeper` may be -1. */
void detour_keeper_dismiss(int keeper);
