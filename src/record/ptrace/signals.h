/* The target's own signals: passing them on, and telling the collector where they struck. */
#pragma once

#include "record/ptrace/tracer.h"

/* The thread is stopped for `signal`. Arranges for it to get it, and then to stop again. */
MUST_CHECK struct error *signals_deliver(struct thread *thread, int signal);

/* At that next stop: finds out whether a handler was entered. */
MUST_CHECK struct error *signals_finish_delivery(struct tracer *tracer, struct thread *thread);

/* The thread is at the exit of rt_sigreturn. */
MUST_CHECK struct error *signals_handle_return(struct tracer *tracer, struct thread *thread);

/* Where a thread stood that is in its exit stop, and the signal that it last took or 0. */
MUST_CHECK struct error *signals_find_end(struct tracer *tracer, struct thread *thread,
                                          struct place *place, int *signal);
