/* The detour engine's `locate`. */
#pragma once

#include "record/detour/state.h"

/* The thread has been through detours_settle(). */
bool position_locate(const struct supervisor *supervisor, const struct thread *thread,
                     bool is_fault, struct registers *registers);
