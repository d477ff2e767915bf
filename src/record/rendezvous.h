/* Holding the command at a point that the caller chooses, to plant code there. */
#pragma once

#include "record/supervisor.h"

/* Launches the command, and gives its thread, held after its exec and with its program armed. */
MUST_CHECK struct error *rendezvous_launch(struct supervisor *supervisor, struct launch *launch,
                                           struct thread **thread);

/*
 * Lets the held command run until one of its threads is about to run the instruction at `pointer`.
 * `thread` is NULL if the command has ended first.
 */
MUST_CHECK struct error *rendezvous_run_to(struct supervisor *supervisor, uint64_t pointer,
                                           struct thread **thread);

/* Lets the held thread go on. Unless `follows`, it and its children do so without us. */
void rendezvous_end(struct supervisor *supervisor, struct thread *thread, bool follows);
