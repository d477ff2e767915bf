/* Handling what waitpid() reports of a thread, and letting the thread go on. */
#pragma once

#include "record/ptrace/tracer.h"

/* The thread goes on even after an error. While the tracer is leaving, it is soon detached. */
MUST_CHECK struct error *stops_handle(struct tracer *tracer, struct report report);

/* Makes a running thread stop. */
void stops_interrupt(struct thread *thread);
