/* Steering a new target to the point where its fork server starts. */
#pragma once

#include "inject/fork_stub.h"
#include "record/supervisor.h"

/*
 * Launches the command and gives its thread, held at `point`: a function's name, the address of a
 * block, or NULL for the program's entry point, where all libraries are loaded.
 */
MUST_CHECK struct error *startup_reach(struct supervisor *supervisor, struct launch *launch,
                                       const char *point, struct thread **thread);

/* Plants the server there. It starts when the thread goes on. Fills in `resume`. */
MUST_CHECK struct error *startup_plant_server(struct supervisor *supervisor, struct thread *thread,
                                              const char *program, struct fork_settings settings);

/* Whether a run may map a module anew, which only the supervisor could arm. */
bool startup_may_map_more(const struct session *session, const struct space *space);
