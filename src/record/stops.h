/* Handling what waitpid() reports of a thread, and letting the thread go on. */
#pragma once

#include "record/supervisor.h"

/* The thread goes on even after an error, unless it `is_held`. */
MUST_CHECK struct error *stops_handle(struct supervisor *supervisor, struct report report);

/* Makes a running thread pause. */
void stops_interrupt(struct thread *thread);

/* Lets a thread go on that was held. It is freed if it `must_detach`. */
void stops_resume(struct supervisor *supervisor, struct thread *thread);

/* Makes a thread pause, whether it runs or is held. */
void stops_wake(struct supervisor *supervisor, struct thread *thread);

/* Whether the thread would be harmed if we let go of it now. */
bool stops_is_needed(const struct thread *thread);
