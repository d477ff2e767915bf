/* Holding the command at a point that the caller chooses, to plant code there. */
#pragma once

#include "record/supervisor.h"

/* Launches the command, and gives its thread, held after its exec and with its program armed. */
MUST_CHECK struct error *rendezvous_launch(struct supervisor *supervisor, struct launch *launch,
                                           struct thread **thread);

/*
 * Lets the held command run until one of its threads is about to run the block at `pointer`,
 * or its copy. `thread` is NULL if the command has ended first. It is an error if the other end of
 * the pipe `watched` (or -1) is closed.
 */
MUST_CHECK struct error *rendezvous_run_to(struct supervisor *supervisor, uint64_t pointer,
                                           int watched, struct thread **thread);

/* Takes all of ours out of the held thread's process. It will go on without us. */
MUST_CHECK struct error *rendezvous_withdraw(struct supervisor *supervisor, struct thread *thread);

/* Lets the held thread go on. */
void rendezvous_end(struct supervisor *supervisor, struct thread *thread);
